#pragma once

#include "tools/pprof/symbols/symbolizer.h"

namespace tally::pprof {

// A compiler plugin names the functions that it counts, and debug data names those that have time.
// This makes one function of each such pair, under the plugin's name, which no sample changes.
// `described` is the number of functions that the profile came with.
void JoinDescribedFunctions(Profile& profile, Index described, Symbolizer& symbolizer);

}  // namespace tally::pprof
