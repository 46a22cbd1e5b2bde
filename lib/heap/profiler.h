// The heap profiler's life: the environment, the API of heap-profiler.h, fork and the endings.
#pragma once

namespace tally::heap {

// Acts on HEAPPROFILE. Call it once, before the first allocation is served.
void InitializeProfiler();

// What needs the loader, which may have made that first allocation. Call it from a constructor.
void FinishInitialization();

}  // namespace tally::heap
