#include "lib/calls/shadow_stack.h"

#include <algorithm>

#include "lib/calls/totals.h"

namespace tally {
namespace {

using End = MachineFrames::End;

// Without unwind data, a frame this near is taken to be on the same fiber's stack.
constexpr uintptr_t kSameFiberReach = 4096;

bool IsOnOwnStack(uintptr_t sp) { return OwnStack::Reaching(sp).Contains(sp); }

MachineFrames WalkToEnd(MachineFrames frames) {
  while (frames.Next()) continue;
  return frames;
}

// The exit hook was reached by a jump, after the function had given up its machine frame.
bool HasReturned(const Frame& leaving) { return leaving.site == leaving.call_site; }

}  // namespace

bool ShadowStack::Begin(const StateGuard&) {
  if (!home_.ResetAsHome(OwnStack::Reaching(cpu::Here().sp).high())) return false;
  home_.owner = this;
  current_ = &home_;
  set_top(home_.top);
  return true;
}

void ShadowStack::End(const StateGuard& guard) {
  if (current_ == nullptr) return;
  SwitchTo(home_, guard);
  home_.DoubtFrames(top(), guard);
  set_top(home_.sentinel());
}

ShadowStack::Link ShadowStack::Settle(const MachineFrames& frames, const Frame& entering) {
  if (const Match match = FindAnywhere(frames, &entering); match.frame != nullptr) {
    DropAbove(match.frame);
    return {match};
  }
  const MachineFrames walked = WalkToEnd(frames);
  if (SettleByAddress(walked, entering)) return {};

  MachineFrames first = frames;
  const uintptr_t root_cfa = first.Next() ? first.cfa() : entering.sp();
  const StateGuard guard;
  if (Segment* segment = Segment::Open(root_cfa, guard)) {
    segment->previous = current_;
    segment->in_signal_handler = walked.end() == End::kSignal;
    SwitchTo(*segment, guard);
    return {{}, true};
  }
  return {};
}

void ShadowStack::Push(const Frame& entering, const Link& link) {
  if (IsFull(top())) {
    const StateGuard guard;
    Segment& segment = *current_;
    segment.top = top();
    const bool has_room = segment.MakeRoom(guard);
    set_top(segment.top);
    if (!has_room) return;
  }
  Frame* frame = top() + 1;
  *frame = entering;
  if (link.begins_segment) frame->tagged_sp |= Frame::kRootTag;
  set_top(frame);
}

Frame ShadowStack::Pop(const MachineFrames& frames, const Frame& leaving) {
  if (HasReturned(leaving)) {
    if (const Frame root = PopReturnedRoot(leaving); !root.is_sentinel()) return root;
  }
  Frame* running = FindAnywhere(frames, nullptr).frame;
  if (running == nullptr) {
    if (!SettleByAddress(WalkToEnd(frames), leaving)) return {};
    running = top();
  }

  Frame* frame = running;
  if (HasReturned(leaving)) {
    ++frame;
  } else {
    while (frame->callee != leaving.callee && !frame->is_sentinel() && MayBeInlined(frame)) --frame;
  }
  const bool found = frame <= top() && frame->callee == leaving.callee;
  DropAbove(found ? frame : running);
  if (!found) return {};
  const Frame popped = *frame;
  if ((popped.tagged_sp & Frame::kRootTag) != 0) {
    CloseCurrent(StateGuard());
  } else {
    set_top(frame - 1);
  }
  return popped;
}

// The stack is walked as it will be after the jump. A function that calls setjmp is never inlined,
// so of the frames in its machine frame only the first survives.
void ShadowStack::JumpTo(const cpu::Registers& target) {
  const Frame landing = {target.sp, 0, 0, 0};
  const MachineFrames frames(Cursor(target), landing);
  const auto lands_in_current = [&] {
    MachineFrames walk = frames;
    return FindRunningFrame(walk, top(), nullptr).frame != nullptr;
  };
  while (current_.load()->in_signal_handler && !lands_in_current()) CloseCurrent(StateGuard());
  const Match match = FindAnywhere(frames, nullptr);
  if (match.frame != nullptr) return set_top(match.depth == 0 ? match.host : match.frame);
  SettleByAddress(WalkToEnd(frames), landing);
}

void ShadowStack::DoubtOpenFrames(const StateGuard& guard) const {
  const Segment* segment = current_;
  if (segment == nullptr) return;
  segment->DoubtFrames(top(), guard);
  if (segment != &home_) home_.DoubtFrames(home_.top, guard);
}

void ShadowStack::Release(Segment& segment, const StateGuard& guard) {
  ShadowStack* owner = segment.owner;
  if (owner != nullptr && owner->current_ == &segment) owner->SwitchTo(owner->home_, guard);
}

Match ShadowStack::FindAnywhere(const MachineFrames& frames, const Frame* entering) {
  // Read before the top: a thread that takes a fiber away stores them in the other order.
  const bool at_home = current_ == &home_;
  MachineFrames walk = frames;
  const Match match = FindRunningFrame(walk, top(), entering);
  if (match.frame != nullptr || (at_home && WalkToEnd(walk).end() == End::kOutermost)) return match;
  return FindInOtherSegment(frames, entering);
}

// If it finds a frame, its segment is now the current one.
Match ShadowStack::FindInOtherSegment(const MachineFrames& frames, const Frame* entering) {
  const StateGuard guard;
  const auto find_in = [&](Segment& segment) {
    MachineFrames walk = frames;
    const Match match =
        FindRunningFrame(walk, current_ == &segment ? top() : segment.top, entering);
    if (match.frame != nullptr) SwitchTo(segment, guard);
    return match;
  };
  MachineFrames walk = frames;
  while (walk.Next()) {
    if (Segment* segment = Segment::Find(walk.cfa(), walk.return_address(), guard)) {
      if (segment->owner != this) Release(*segment, guard);
      if (const Match match = find_in(*segment); match.frame != nullptr) return match;
    }
  }
  return find_in(home_);
}

// For a hook whose walk met no shadow frame. False if it is on a stack that has no segment yet.
bool ShadowStack::SettleByAddress(const MachineFrames& walked, const Frame& hook) {
  const bool blind = walked.depth() < 0 && walked.end() == End::kLost;
  if (walked.end() == End::kSignal || (blind && IsSignalReturn(hook.call_site))) return false;
  if (!IsOnOwnStack(hook.sp())) {
    return blind && current_ != &home_ && top()->sp() - hook.sp() <= kSameFiberReach;
  }
  // A walk that broke off may have come from a fiber whose stack is an array in a running frame.
  const bool at_home = current_ == &home_;
  if (walked.end() == End::kLost && !blind && (at_home ? top() : home_.top)->sp() < hook.sp()) {
    return false;
  }
  if (!at_home) SwitchTo(home_, StateGuard());
  Frame* frame = walked.end() == End::kOutermost ? home_.sentinel() : top();
  while (!frame->is_sentinel() && frame->sp() < hook.sp()) --frame;
  DropAbove(frame);
  return true;
}

Frame ShadowStack::PopReturnedRoot(const Frame& leaving) {
  if (current_ == &home_ && IsOnOwnStack(leaving.sp())) return {};
  const StateGuard guard;
  Segment* segment = Segment::Find(leaving.sp(), leaving.call_site, guard);
  if (segment == nullptr) return {};
  if (segment->owner != this) Release(*segment, guard);
  SwitchTo(*segment, guard);
  const Frame* root = segment->sentinel() + 1;
  DoubtAbove(root, guard);
  CloseCurrent(guard);
  return *root;
}

void ShadowStack::DropAbove(Frame* running) {
  if (running == top()) return;
  const auto may_be_inlined = [](const Frame& frame) {
    return !frame.is_sentinel() && MayBeInlined(&frame);
  };
  if (std::any_of(running, top() + 1, may_be_inlined)) DoubtAbove(running, StateGuard());
  set_top(running);
}

// Whatever skipped the exit hooks above `running` may have left the inlined frames beside it too.
void ShadowStack::DoubtAbove(const Frame* running, const StateGuard& guard) const {
  for (const Frame* frame = top(); !frame->is_sentinel(); --frame) {
    if (MayBeInlined(frame)) {
      totals::DoubtCallsFrom(frame->callee, Doubt::kAbandoned, guard);
    } else if (frame <= running) {
      break;
    }
  }
}

void ShadowStack::SwitchTo(Segment& segment, const StateGuard&) {
  current_.load()->top = top();
  segment.owner = this;
  set_top(segment.top);
  current_ = &segment;
}

void ShadowStack::CloseCurrent(const StateGuard& guard) {
  Segment* closing = current_;
  Segment* previous = closing->previous;
  if (closing == &home_) return;
  SwitchTo(previous != closing && previous->owner == this ? *previous : home_, guard);
  closing->Close(guard);
}

}  // namespace tally
