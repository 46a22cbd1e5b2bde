// Walks the stack of another thread, which is blocked. Async-signal-safe.
#pragma once

#include <span>

#include "lib/base/thread_state.h"
#include "lib/unwind/stack_reader.h"

namespace tally {

// Fills `out` as CaptureInterruptedStack does, or gives 0 while a library is being unloaded. It is
// safe even if the thread moves on or ends, but the result then means nothing.
size_t CaptureBlockedStack(const BlockedCall& call, StackReader::Copy& copy,
                           std::span<uintptr_t> out);

// Put it around dlclose. It waits for a walk that is under way, which reads the library's code.
class UnloadingScope {
 public:
  UnloadingScope();
  UnloadingScope(const UnloadingScope&) = delete;
  ~UnloadingScope();

  static void ForgetOthersAfterFork();
};

}  // namespace tally
