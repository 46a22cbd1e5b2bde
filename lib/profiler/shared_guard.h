// libprofiler and libtcmalloc can both be loaded, each with its own copy of lib/process. Then the
// former stands in front of signals for both.
#pragma once

namespace tally {

// For the CPU profiler, before it claims a signal.
void GuardForOtherLibrary();

}  // namespace tally
