// The values of a contention profile that gperftools' options choose.
#pragma once

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

enum class ContentionValue { kDefault, kTotalDelay, kContentions, kMeanDelay };

// Makes it the default value. Other kinds of profile stay as they are, since old scripts give
// these options with any.
void ChooseContentionValue(Profile& profile, ContentionValue choice);

}  // namespace tally::pprof
