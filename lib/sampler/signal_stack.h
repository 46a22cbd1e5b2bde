#pragma once

#include <csignal>

#include "lib/base/threads.h"

namespace tally {

// An alternate signal stack for a thread that has none. On it, samples take nothing from a small
// stack, and a profile can be written after a stack overflow. Async-signal-safe.
class SignalStack final : public ThreadPart {
 public:
  static constexpr Slot kSlot = kSignalStack;

  // For the calling thread. In a handler, pass its context: returning would undo the change.
  static void Install(const StateGuard&, ucontext_t* context = nullptr);

  // Whether the calling thread's alternate stack, as described, is ours.
  static bool IsOurs(const stack_t& stack);

 private:
  void* start_ = nullptr;
};

}  // namespace tally
