// Threads of the profiler's own. They take none of the program's signals and are in no profile.
#pragma once

namespace tally {

// Not async-signal-safe. `work` must return once HaveProgramThreadsEnded, so that the process can
// end.
void StartOwnThread(void (*work)());

// True if the main thread has called pthread_exit and only threads of ours are left.
bool HaveProgramThreadsEnded();

}  // namespace tally
