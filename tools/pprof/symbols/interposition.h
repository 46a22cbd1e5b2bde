#pragma once

#include "tools/pprof/symbols/symbolizer.h"

namespace tally::pprof {

// A library's function gives the hooks the address of the first definition of its name in the whole
// process, which may be another function. This moves such calls back to the one that ran.
void UndoInterposition(Profile& profile, Symbolizer& symbolizer);

}  // namespace tally::pprof
