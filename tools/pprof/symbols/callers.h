// Names the caller of each call sample, by the rules in doc/formats.md.
#pragma once

#include "tools/pprof/profile/profile.h"
#include "tools/pprof/symbols/symbolizer.h"

namespace tally::pprof {

// The frames of the call samples must have their functions. Without a symbolizer, the sites are
// treated as code that nothing is known about.
void NameCallers(Profile& profile, Symbolizer* symbolizer);

}  // namespace tally::pprof
