// A thread of our own, for work that no signal may do without cutting the program's sleeps short.
// It exists only if a setting needs it.
#pragma once

namespace tally::helper_thread {

// Not async-signal-safe: call it at start-up, and again in the child of a fork. If `finds_threads`,
// the thread looks for new threads, because our pthread_create is not the one in use.
void StartIfNeeded(bool finds_threads);

}  // namespace tally::helper_thread
