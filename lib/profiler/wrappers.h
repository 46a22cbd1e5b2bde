// The wrappers that only the CPU profiler has: see lib/process/wrapper.h.
#pragma once

#include "lib/process/wrapper.h"

namespace tally {

void PrepareJumpWrappers();
void PrepareLockWrappers();
void PrepareProcessWrappers();
void PrepareSignalWrappers();

bool IsPthreadCreateOurs();

}  // namespace tally
