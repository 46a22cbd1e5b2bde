// Walks the stack of another thread, which is blocked. Async-signal-safe.
#pragma once

#include <span>

#include "lib/base/thread_state.h"
#include "lib/unwind/stack_reader.h"

namespace tally {

// Put it around any use of the addresses on another thread's stack, for which modules are read.
class WalkingScope {
 public:
  // Without an UnloadingScope around every dlclose, only permanent modules may be read.
  explicit WalkingScope(bool sees_unloading);
  WalkingScope(const WalkingScope&) = delete;
  ~WalkingScope();

  // False while a library is being unloaded.
  bool may_walk() const { return may_walk_; }

  // Whether the module at this address may be read, which even looking it up does.
  bool MayRead(uintptr_t address) const;

  // Once, at start-up, if any scope will not see unloading.
  static void FindPermanentModules();

 private:
  bool sees_unloading_;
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
