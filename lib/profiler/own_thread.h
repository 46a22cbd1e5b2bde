// Threads of the profiler's own. They take none of the program's signals and are in no profile.
#pragma once

#include <pthread.h>

#include <optional>

namespace tally {

// Not async-signal-safe. `work` must return once HaveProgramThreadsEnded, so that the process can
// end. The thread may be joined. Nothing if it cannot be started.
std::optional<pthread_t> StartOwnThread(void (*work)());

// True if the main thread has called pthread_exit and only threads of ours are left.
bool HaveProgramThreadsEnded();

}  // namespace tally
