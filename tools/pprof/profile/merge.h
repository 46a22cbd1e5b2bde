// Sums and differences of symbolized profiles. Functions are matched by name, never by address.
#pragma once

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

enum class MergeMode {
  kAdd,
  kSubtract,  // --base
  kCompare,   // --diff_base: subtracts, and marks the samples as the base's.
};

// Keeps the value types that both profiles have, and fails if there is none.
void Merge(Profile& into, const Profile& other, MergeMode mode);

// Scales each type of `profile` so that its total equals that of `base`. Calls stay exact.
void Normalize(Profile& profile, const Profile& base);

}  // namespace tally::pprof
