#pragma once

#include <array>
#include <atomic>

#include "lib/calls/segment.h"
#include "lib/calls/segment_hints.h"
#include "lib/calls/stack_match.h"

namespace tally {

// The instrumented calls that one thread is inside.
//
// It is only a claim: longjmp, exceptions, signals and fibers all change the machine stack behind
// it. Whenever a hook cannot prove the top frame right, it walks the machine stack and repairs
// this.
//
// Invariants:
//  - A frame is complete before the top moves to it, also as another thread sees them.
//  - A signal handler's frames go into a segment of their own, and its last exit puts back the top
//    that it found. So a hook can be interrupted at any instruction.
//  - Another thread changes the top only to take away a fiber that it has resumed, which this
//  thread
//    therefore is not running.
class ShadowStack {
 public:
  // How a call relates to the top frame.
  struct Link {
    Match match;  // Without a frame if no walk has met one.
    bool begins_segment = false;
  };

  Frame* top() const { return top_.frame.load(std::memory_order_relaxed); }
  const Frame* top_for_other_thread() const { return top_.frame.load(std::memory_order_acquire); }
  void set_top(Frame* frame) { top_.frame.store(frame, std::memory_order_release); }
  static bool IsFull(const Frame* top) { return top[1].tagged_sp == Frame::kEndOfSegment; }

  // Readies it for the calling thread. False if there is no memory.
  bool Begin(const SignalsBlocked&);

  // Once that thread is gone.
  void End();

  // Goes over to the segment that was last seen at `sp`, or to the thread's own, if `is_right`
  // accepts its top frame. It needs no walk, lock or system call.
  template <typename Predicate>
  bool ResumeIf(uintptr_t sp, Predicate is_right) {
    for (Segment* segment : {segment_hints::For(sp), &home_}) {
      const Frame* top = segment != nullptr ? segment->Top() : nullptr;
      if (top != nullptr && is_right(*top)) return SwitchTo(*segment);
    }
    return false;
  }

  // Makes the top frame the nearest instrumented caller of `entering`, or a sentinel.
  Link FindCaller(const MachineFrames& frames, const Frame& entering);

  // Adds the call whose caller has been found. Does nothing if there is no memory.
  void Push(const Frame& entering, const Link& link);

  // Removes the call that an exit hook describes, and any that were abandoned inside it.
  // Returns its frame, or a sentinel if it was not found.
  Frame Pop(const cpu::Registers& in_hook, const Frame& leaving);

  // Removes the calls that a longjmp to these registers abandons.
  void JumpTo(const cpu::Registers& target);

  bool IsInHandler() const;

  // For any thread: the top frames of the stack that it runs, of those that signals have
  // interrupted, and of its own. The rest are null.
  std::array<const Frame*, 8> OpenTops() const;

  // For any thread: see unreturned.h.
  void NoteOpenFrames() const;

 private:
  bool IsNewHandler(const Frame& entering) const;
  Match FindAnywhere(const MachineFrames& frames, const Frame* entering);
  Match FindInOtherSegment(const MachineFrames& frames, const Frame* entering);
  bool RepairByAddress(const MachineFrames& walked, const Frame& hook);
  Link OpenSegment(Segment::Kind kind, const MachineFrames& frames, const Frame& entering);
  bool EndsTopRoot(const Frame& leaving) const;
  Frame PopReturnedRoot(const Frame& leaving);
  Frame PopFound(Frame* frame);
  void DropAbove(Frame* running);
  void CloseCurrent();

  Segment* SegmentOf(const Frame* top) const;
  bool SwitchTo(Segment& segment);
  Segment* MoveTo(Segment* segment, Segment::Claim claim);
  void SetSwitching(bool switching);

  ThreadTop top_;
  Relaxed<Segment*> likely_segment_;  // Saves a search for the one that holds the top.
  Relaxed<bool> is_switching_;
  std::atomic<Segment*> spare_ = nullptr;  // For the next handler, which then needs no lock.
  Segment home_;                           // For the thread's own stack.
};

}  // namespace tally
