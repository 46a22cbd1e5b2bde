#pragma once

#include "lib/calls/call_table.h"
#include "lib/calls/details.h"
#include "lib/calls/path_table.h"
#include "lib/calls/shadow_stack.h"
#include "lib/calls/timing.h"

namespace tally {

// What the hooks keep for one thread.
class alignas(64) ThreadCalls final : public ThreadPart {
 public:
  static constexpr Slot kSlot = kCalls;

  constexpr ThreadCalls() : stack(no_frames_) {}

  // Never null: before its first hook a thread has one on which every fast path fails. The plain
  // fast paths keep getting that one if details are recorded, so they need no test for those.
  static ThreadCalls& Own() { return *current_.own; }
  static ThreadCalls& ForPlainEnter() { return *current_.for_plain_enter; }
  static ThreadCalls& ForPlainExit() { return *current_.for_plain_exit; }
  bool attached() const { return this != &unattached_; }

  // The calling thread's own, or null if there is no memory.
  static ThreadCalls* Attach();
  static bool AnyAttached() { return any_attached_; }

  // Counts a call and pushes its frame, whatever state the shadow stack is in.
  void Enter(const cpu::Registers& in_hook, const Frame& entering);

  void Exit(const MachineFrames& frames, const Frame& leaving);

  void Jump(const cpu::Registers& target);

  // Lets later calls like this one count their edge and their path with one lookup.
  void AddShortcut(const CallTable::Counter& counter, uint64_t caller_path, uint64_t path);

  // Moves what was recorded since the last time into the totals, or drops it if `thread` is null.
  void Drain(const char* thread, const StateGuard&);

  // Runs `work` with hooks that record into no profile. Signals must be blocked.
  static void WithScratch(void (*work)(ThreadCalls&));

  void OnEnded(Thread& thread, const StateGuard&) override;

  CallTable table;
  Details details;
  CallTable shortcuts;  // Keyed by the caller's path in place of the caller.
  PathTable paths;
  ThreadTiming timing;
  ShadowStack stack;

 private:
  struct Current {
    ThreadCalls* for_plain_enter = &unattached_;
    ThreadCalls* for_plain_exit = &unattached_;
    ThreadCalls* own = &unattached_;
  };

  bool BecomeCurrent(const StateGuard&);
  CallTable::Counter* FindCallback(const Frame& entering) const;
  CallTable::Counter* FindCounter(const MachineFrames& frames, const Frame& entering,
                                  const ShadowStack::Link& link);
  CallTable::Counter* FindOrAdd(const CallKey& key, bool adjacent);
  void AddGate(CallKey key, const Match& match);

  static constinit Frame no_frames_[2];
  static constinit ThreadCalls unattached_;
  static constinit thread_local Current current_;
  static constinit std::atomic<bool> any_attached_;

  size_t variable_counters_ = 0;
};

}  // namespace tally
