#pragma once

#include <atomic>

#include "lib/calls/segment.h"
#include "lib/calls/stack_match.h"

namespace tally {

// The instrumented calls that one thread is inside.
//
// It is only a claim: longjmp, exceptions, signals and fibers all change the machine stack behind
// it. Whenever a hook's fast path cannot prove the top frame right, Settle walks the machine stack
// and repairs it.
//
// Invariants:
//  - A frame is complete before the top moves to it, also as another thread sees them.
//  - A signal handler's frames go into a segment of their own, and its last exit puts back the
//    segment and top that it found. So a hook can be interrupted at any instruction.
//  - Segments change only under the state lock. Another thread changes this stack only to take
//    away a fiber that it has resumed, which this thread therefore is not running.
class ShadowStack {
 public:
  // How a call relates to the top frame.
  struct Link {
    Match match;  // Without a frame if the walk met none.
    bool begins_segment = false;
  };

  constexpr explicit ShadowStack(Frame* top) : top_(top) {}

  Frame* top() const { return top_.load(std::memory_order_relaxed); }
  const Frame* top_for_other_thread() const { return top_.load(std::memory_order_acquire); }
  void set_top(Frame* frame) { top_.store(frame, std::memory_order_release); }
  static bool IsFull(const Frame* top) { return top[1].tagged_sp == Frame::kEndOfSegment; }

  // Readies it for the calling thread. False if there is no memory.
  bool Begin(const StateGuard&);
  void End(const StateGuard&);

  // Makes the top frame the nearest instrumented caller of `entering`, or a sentinel.
  Link Settle(const MachineFrames& frames, const Frame& entering);

  // Adds the call that Settle was asked about. Does nothing if there is no memory.
  void Push(const Frame& entering, const Link& link);

  // Removes the call that an exit hook describes, and any that were abandoned inside it.
  // Returns its frame, or a sentinel if it was not found.
  Frame Pop(const MachineFrames& frames, const Frame& leaving);

  // Removes the calls that a longjmp to these registers abandons.
  void JumpTo(const cpu::Registers& target);

  void DoubtOpenFrames(const StateGuard&) const;

  // Makes sure that `segment` is no thread's current one, and that its `top` is right.
  static void Release(Segment& segment, const StateGuard&);

 private:
  Match FindAnywhere(const MachineFrames& frames, const Frame* entering);
  Match FindInOtherSegment(const MachineFrames& frames, const Frame* entering);
  bool SettleByAddress(const MachineFrames& walked, const Frame& hook);
  Frame PopReturnedRoot(const Frame& leaving);
  void DropAbove(Frame* running);
  void DoubtAbove(const Frame* running, const StateGuard&) const;
  void SwitchTo(Segment& segment, const StateGuard&);
  void CloseCurrent(const StateGuard&);

  std::atomic<Frame*> top_;
  std::atomic<Segment*> current_ = nullptr;
  Segment home_;  // For the thread's own stack.
};

}  // namespace tally
