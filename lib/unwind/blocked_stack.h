// Walks the stack of another thread, which is blocked. Async-signal-safe.
#pragma once

#include <span>

#include "lib/base/thread_state.h"
#include "lib/unwind/stack_reader.h"

namespace tally {

// Put it around any use of the addresses on another thread's stack, for which modules are read.
class WalkingScope {
 public:
  WalkingScope();
  WalkingScope(const WalkingScope&) = delete;
  ~WalkingScope();

  // False while a library is being unloaded.
  bool may_walk() const { return may_walk_; }

 private:
  bool may_walk_;
};

// Fills `out` as CaptureInterruptedStack does. It is safe even if the thread moves on or ends, but
// the result then means nothing.
size_t CaptureBlockedStack(const WalkingScope&, const BlockedCall& call, StackReader::Copy& copy,
                           std::span<uintptr_t> out);

// Put it around dlclose. It waits for the end of any WalkingScope.
class UnloadingScope {
 public:
  UnloadingScope();
  UnloadingScope(const UnloadingScope&) = delete;
  ~UnloadingScope();

  static void ForgetOthersAfterFork();
};

}  // namespace tally
