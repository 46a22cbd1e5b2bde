// The heap profiler's life: the environment, the API of heap-profiler.h, fork and exit.
#pragma once

namespace tally::heap {

// Acts on HEAPPROFILE. Call it once, before the first allocation is served.
void InitializeProfiler();

// Writes the last dump and stops, if the profiler is running.
void FinishProfile();

}  // namespace tally::heap
