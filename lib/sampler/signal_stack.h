#pragma once

#include <csignal>

#include "lib/base/threads.h"

namespace tally {

// An alternate signal stack for a thread that has none. On it, samples take nothing from a small
// stack, and a profile can be written after a stack overflow. Async-signal-safe.
//
// The program's SA_ONSTACK handlers would have run on the thread's own stack and now run here, so
// it is as large as that. Untouched pages cost nothing.
class SignalStack final : public ThreadPart {
 public:
  // The size of the calling thread's own stack, if that is not the usual one.
  static void NoteThreadStack(size_t bytes);

  // For the calling thread. In a handler, pass its context: returning would undo the change.
  static void Install(const ThreadListGuard&, ucontext_t* context);
  static void Install() { Install(ThreadListGuard(), nullptr); }

  // Whether the calling thread's alternate stack, as described, is ours.
  static bool IsOurs(const stack_t& stack);

 private:
  bool MakeRoom(size_t bytes);

  void* start_ = nullptr;
  size_t bytes_ = 0;
};

}  // namespace tally
