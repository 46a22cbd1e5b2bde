#include "lib/calls/shadow_stack.h"

#include <algorithm>

#include "lib/calls/unreturned.h"

namespace tally {
namespace {

using End = MachineFrames::End;
using Claim = Segment::Claim;
using Kind = Segment::Kind;

// Without unwind data, a frame this near is taken to be on the same fiber's stack.
constexpr uintptr_t kSameFiberReach = 4096;

// The kernel's signal frame is larger.
constexpr uintptr_t kSameHandlerReach = 512;

bool IsOnOwnStack(uintptr_t sp) { return OwnStack::Reaching(sp).Contains(sp); }

MachineFrames WalkToEnd(MachineFrames frames) {
  while (frames.Next()) continue;
  return frames;
}

// The exit hook was reached by a jump, after the function had given up its machine frame.
bool HasReturned(const Frame& leaving) { return leaving.site == leaving.call_site; }

// Whatever skipped the exit hooks above `running` may have left the inlined frames beside it too.
void NoteAbandoned(const Frame* top, const Frame* running) {
  for (const Frame* frame = top; !frame->is_sentinel(); --frame) {
    if (MayBeInlined(frame)) {
      unreturned::Note(*frame, Unreturned::kAbandoned);
    } else if (frame <= running) {
      break;
    }
  }
}

}  // namespace

bool ShadowStack::Begin(const SignalsBlocked&) {
  static constinit std::atomic<uint16_t> threads = 0;
  top_.thread_number = ++threads;
  SetSwitching(false);
  return home_.Open(Kind::kThread, OwnStack::Reaching(cpu::Here().sp).high(), top_) &&
         SwitchTo(home_);
}

void ShadowStack::End() {
  Segment* left = MoveTo(nullptr, Claim::kRunning);
  if (left != nullptr && left->needs_listing()) left->List();
  NoteOpenFrames();
  home_.Close();
}

ShadowStack::Link ShadowStack::FindCaller(const MachineFrames& frames, const Frame& entering) {
  if (IsNewHandler(entering)) return OpenSegment(Kind::kHandler, frames, entering);
  if (const Match match = FindAnywhere(frames, &entering); match.frame != nullptr) {
    DropAbove(match.frame);
    return {match};
  }
  const MachineFrames walked = WalkToEnd(frames);
  if (RepairByAddress(walked, entering)) return {};
  return OpenSegment(walked.end() == End::kSignal ? Kind::kHandler : Kind::kFiber, frames,
                     entering);
}

// The kernel has called it, and it is not a copy of itself that was inlined.
bool ShadowStack::IsNewHandler(const Frame& entering) const {
  const FrameRule* rule = RuleCache::ForReturnAddress(entering.call_site);
  if (rule == nullptr || rule->kind != FrameRule::Kind::kSignal) return false;
  const Frame* top = this->top();
  return IsOwnEntry(entering) &&
         !(top->call_site == entering.call_site && top->sp() - entering.sp() < kSameHandlerReach);
}

// If it finds a frame, that frame's segment is now the current one.
Match ShadowStack::FindAnywhere(const MachineFrames& frames, const Frame* entering) {
  Frame* top = this->top();
  MachineFrames walk = frames;
  const Match match = FindRunningFrame(walk, top, entering);
  if (match.frame != nullptr || (home_.Contains(top) && WalkToEnd(walk).end() == End::kOutermost)) {
    return match;
  }
  return FindInOtherSegment(frames, entering);
}

Match ShadowStack::FindInOtherSegment(const MachineFrames& frames, const Frame* entering) {
  Match match;
  const auto is_running = [&](Segment* segment) {
    Frame* top = segment != nullptr ? segment->Top() : nullptr;
    MachineFrames walk = frames;
    match = top != nullptr ? FindRunningFrame(walk, top, entering) : Match();
    return match.frame != nullptr;
  };
  Segment* found = nullptr;
  MachineFrames walk = frames;
  uintptr_t hook_sp = 0;
  {
    const SignalSafeLock::Guard guard(Segment::ListLock());
    while (found == nullptr && walk.Next()) {
      if (walk.depth() == 0) hook_sp = walk.sp();
      Segment* segment = Segment::Find(walk.cfa(), walk.return_address(), guard);
      // A handler that has switched stacks is not listed until its thread's next hook.
      if (Segment* hinted = segment == nullptr ? segment_hints::For(walk.cfa()) : nullptr) {
        if (hinted->needs_listing() && hinted->root_cfa() == walk.cfa()) segment = hinted;
      }
      if (is_running(segment)) found = segment;
    }
  }
  if (found != nullptr) segment_hints::Note(hook_sp, *found);
  if (found == nullptr && is_running(&home_)) found = &home_;
  return found != nullptr && SwitchTo(*found) ? match : Match();
}

// For a hook whose walk met no shadow frame. False if it is on a stack that has no segment yet.
bool ShadowStack::RepairByAddress(const MachineFrames& walked, const Frame& hook) {
  const bool blind = walked.depth() < 0 && walked.end() == End::kLost;
  if (walked.end() == End::kSignal || (blind && IsSignalReturn(hook.call_site))) return false;
  const Frame* current = top();
  const bool at_home = home_.Contains(current);
  if (!IsOnOwnStack(hook.sp())) {
    return blind && !at_home && current->sp() - hook.sp() <= kSameFiberReach;
  }
  // A walk that broke off may have come from a fiber whose stack is an array in a running frame.
  if (walked.end() == End::kLost && !blind && home_.Top()->sp() < hook.sp()) return false;
  if (!at_home) SwitchTo(home_);
  Frame* frame = walked.end() == End::kOutermost ? home_.sentinel() : top();
  while (!frame->is_sentinel() && frame->sp() < hook.sp()) --frame;
  DropAbove(frame);
  return true;
}

// Nearly every handler ends before its thread leaves it, so its segment is listed only then.
ShadowStack::Link ShadowStack::OpenSegment(Kind kind, const MachineFrames& frames,
                                           const Frame& entering) {
  MachineFrames first = frames;
  const uintptr_t root_cfa = first.Next() ? first.cfa() : entering.sp();
  Segment* segment = spare_.exchange(nullptr);
  if (segment == nullptr) segment = Segment::FromPool();
  if (segment == nullptr || !segment->Open(kind, root_cfa, top_)) return {};
  if (kind == Kind::kFiber) segment->List();
  if (kind == Kind::kFiber || !IsOnOwnStack(root_cfa)) {
    segment_hints::Note(kind == Kind::kFiber ? entering.sp() : root_cfa, *segment);
  }
  Frame* interrupted = top();
  segment->previous = SegmentOf(interrupted);
  segment->top_during_switch = is_switching_ ? interrupted : nullptr;
  SwitchTo(*segment);
  return {{}, true};
}

void ShadowStack::Push(const Frame& entering, const Link& link) {
  Frame* top = this->top();
  if (IsFull(top)) {
    const SignalsBlocked blocked;
    Segment* segment = SegmentOf(top);
    if (segment == nullptr) return;
    const bool has_room = segment->MakeRoom(top, blocked);
    set_top(top);
    if (!has_room) return;
  }
  top[1] = entering;
  if (link.begins_segment) top[1].tagged_sp |= Frame::kRootTag;
  set_top(top + 1);
}

Frame ShadowStack::Pop(const cpu::Registers& in_hook, const Frame& leaving) {
  const auto is_ended = [&](const Frame& top) {
    return IsEndOf(&top, leaving.callee, leaving.site, leaving.sp());
  };
  if (EndsTopRoot(leaving) || ResumeIf(leaving.sp(), is_ended)) return PopFound(top());
  if (HasReturned(leaving)) {
    if (const Frame root = PopReturnedRoot(leaving); !root.is_sentinel()) return root;
  }

  const MachineFrames frames(Cursor(in_hook), leaving);
  Frame* running = FindAnywhere(frames, nullptr).frame;
  if (running == nullptr) {
    if (!RepairByAddress(WalkToEnd(frames), leaving)) return {};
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
  return found ? PopFound(frame) : Frame();
}

bool ShadowStack::EndsTopRoot(const Frame& leaving) const {
  const Frame* top = this->top();
  if (!top->is_root() || top->callee != leaving.callee || top->call_site != leaving.call_site) {
    return false;
  }
  return leaving.sp() == (HasReturned(leaving) ? SegmentOf(top)->root_cfa() : top->sp());
}

// Its machine frame is gone, so no walk would find it.
Frame ShadowStack::PopReturnedRoot(const Frame& leaving) {
  Segment* segment = SegmentOf(top());
  if (segment == &home_ && IsOnOwnStack(leaving.sp())) return {};
  if (segment == nullptr || segment == &home_ || segment->root_cfa() != leaving.sp()) {
    segment =
        Segment::Find(leaving.sp(), leaving.call_site, SignalSafeLock::Guard(Segment::ListLock()));
    if (segment == nullptr || !SwitchTo(*segment)) return {};
  }
  Frame* root = segment->sentinel() + 1;
  NoteAbandoned(top(), root);
  return PopFound(root);
}

Frame ShadowStack::PopFound(Frame* frame) {
  const Frame popped = *frame;
  if (popped.is_root()) {
    CloseCurrent();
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
  const auto leaves_handler = [&] {
    Frame* top = this->top();
    const Segment* segment = SegmentOf(top);
    MachineFrames walk = frames;
    return segment != nullptr && segment->kind() == Kind::kHandler &&
           FindRunningFrame(walk, top, nullptr).frame == nullptr;
  };
  while (leaves_handler()) CloseCurrent();
  if (is_switching_) MoveTo(nullptr, Claim::kRunning);  // That switch will never go on.
  const Match match = FindAnywhere(frames, nullptr);
  if (match.frame != nullptr) return set_top(match.depth == 0 ? match.host : match.frame);
  RepairByAddress(WalkToEnd(frames), landing);
}

bool ShadowStack::IsInHandler() const {
  const Segment* segment = SegmentOf(top());
  return segment != nullptr && segment->kind() == Segment::Kind::kHandler;
}

std::array<const Frame*, 8> ShadowStack::OpenTops() const {
  std::array<const Frame*, 8> tops = {home_.Top()};
  const Segment* segment = Segment::Of(top_for_other_thread());
  for (size_t at = 1; at < tops.size() && segment != nullptr && segment != &home_; ++at) {
    tops[at] = segment->Top();
    const bool has_interrupted =
        segment->kind() == Segment::Kind::kHandler && segment->previous != segment;
    segment = has_interrupted ? segment->previous : nullptr;
  }
  return tops;
}

void ShadowStack::NoteOpenFrames() const { unreturned::NoteStillOpen(home_.Top()); }

void ShadowStack::DropAbove(Frame* running) {
  Frame* top = this->top();
  if (running == top) return;
  const auto may_be_inlined = [](const Frame& frame) {
    return !frame.is_sentinel() && MayBeInlined(&frame);
  };
  if (std::any_of(running, top + 1, may_be_inlined)) NoteAbandoned(top, running);
  set_top(running);
}

// A handler that has interrupted a switch leaves it exactly as it was, with every segment parked.
void ShadowStack::CloseCurrent() {
  Segment* closing = SegmentOf(top());
  if (closing == nullptr || closing == &home_) return;
  if (Frame* interrupted = closing->top_during_switch) {
    SetSwitching(true);
    set_top(interrupted);
  } else {
    MoveTo(closing->previous != closing ? closing->previous : nullptr, Claim::kIfLeftByUs);
  }
  if (!closing->Close()) return;
  if (Segment* none = nullptr; !spare_.compare_exchange_strong(none, closing)) {
    closing->ReturnToPool();
  }
}

Segment* ShadowStack::SegmentOf(const Frame* top) const {
  Segment* likely = likely_segment_;
  return likely != nullptr && likely->Contains(top) ? likely : Segment::Of(top);
}

bool ShadowStack::SwitchTo(Segment& segment) {
  Segment* left = MoveTo(&segment, Claim::kRunning);
  if (left != nullptr && left != &segment && left->needs_listing()) left->List();
  return segment.Contains(top());
}

// Parks the current segment, which it returns, and takes another if it can. A handler that comes in
// between parks whatever is held by then, so it may have to be taken again.
Segment* ShadowStack::MoveTo(Segment* segment, Claim claim) {
  Segment* left = nullptr;
  for (bool is_first = true;; is_first = false) {
    SetSwitching(true);
    Frame* top = this->top();
    Segment* current = SegmentOf(top);
    if (is_first) left = current;
    if (current != nullptr) current->Park(top_, top);
    const bool taken = segment != nullptr && segment->Take(top_, claim);
    if (!taken) set_top(ThreadTop::Nowhere());
    likely_segment_ = segment;
    SetSwitching(false);
    if (!taken || segment->IsHeldBy(top_)) return left;
  }
}

void ShadowStack::SetSwitching(bool switching) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  is_switching_ = switching;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace tally
