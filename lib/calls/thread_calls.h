#pragma once

#include "lib/calls/call_table.h"
#include "lib/calls/shadow_stack.h"

namespace tally {

// What the hooks keep for one thread.
class alignas(64) ThreadCalls final : public ThreadPart {
 public:
  static constexpr Slot kSlot = kCalls;

  constexpr ThreadCalls() : stack(no_frames_) {}

  // Never null: before its first hook a thread has one on which every fast path fails.
  static ThreadCalls& Current() { return *current_; }
  bool attached() const { return this != &unattached_; }

  // The calling thread's own, or null if there is no memory.
  static ThreadCalls* Attach();
  static bool AnyAttached() { return any_attached_; }

  // Counts a call and pushes its frame, whatever state the shadow stack is in.
  void Enter(const MachineFrames& frames, const Frame& entering);

  void OnEnded(Thread& thread, const StateGuard&) override;

  CallTable table;
  ShadowStack stack;

 private:
  void Count(const MachineFrames& frames, const Frame& entering, const ShadowStack::Link& link);

  static constinit Frame no_frames_[2];
  static constinit ThreadCalls unattached_;
  static constinit thread_local ThreadCalls* current_;
  static constinit std::atomic<bool> any_attached_;

  size_t variable_counters_ = 0;
};

}  // namespace tally
