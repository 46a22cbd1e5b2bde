// A thread of our own, for work that no signal may do without cutting the program's sleeps short:
// snapshots, and the sources' polls. It exists only if a setting needs it.
#pragma once

namespace tally::helper_thread {

// Not async-signal-safe: call it at start-up, and again in the child of a fork.
void StartIfNeeded();

// Once the profile has stopped: waits a moment for it to finish what it was doing.
// Async-signal-safe.
void AwaitRest();

}  // namespace tally::helper_thread
