#include "lib/calls/stack_match.h"

#include <algorithm>

#include "lib/unwind/stack_reader.h"

namespace tally {
namespace {

// Compilers put off popping a call's arguments, so an inlined call may have begun this far below
// where its host's stack pointer is now.
constexpr uintptr_t kUnpoppedArguments = 256;

// Whether `frame` is the entry of a function whose code does not hold `other`. Two such frames can
// share a call site, if it is an indirect call, but never a machine frame.
bool BeginsAnotherFunction(const Frame& frame, const Frame& other) {
  if (!IsOwnEntry(frame)) return false;
  const FrameRule& rule = *RuleCache::ForReturnAddress(frame.site);
  return other.site <= rule.function_start || other.site > rule.function_end;
}

// One past the shadow frames that run in a machine frame, given the first of them.
Frame* EndOfGroup(Frame* first, Frame* last_inside, const Frame* top, uintptr_t sp) {
  Frame* end = last_inside + 1;
  while (end <= top && end->call_site == first->call_site && end->sp() + kUnpoppedArguments >= sp &&
         !BeginsAnotherFunction(*end, *first) &&
         std::none_of(first, end, [&](const Frame& earlier) { return end->Repeats(earlier); })) {
    ++end;
  }
  return end;
}

// Drops the frames that an earlier, abandoned call left at the very address of this one.
Frame* WithoutEarlierCall(Frame* first, Frame* end, const Frame& entering) {
  if (BeginsAnotherFunction(entering, *first)) return first;
  return std::find_if(first, end, [&](const Frame& earlier) { return entering.Repeats(earlier); });
}

}  // namespace

MachineFrames::MachineFrames(Cursor inside, const Frame& hook) : cursor_(inside) {
  while (cursor_.sp() < hook.sp()) {
    if (cursor_.Next() != Cursor::Step::kCaller) {
      end_ = End::kLost;
      return;
    }
  }
}

bool MachineFrames::Next() {
  if (end_ != End::kNotYet) return false;
  sp_ = cursor_.sp();
  pc_ = cursor_.pc();
  switch (cursor_.Next()) {
    case Cursor::Step::kCaller:
      ++depth_;
      return true;
    case Cursor::Step::kInterrupted:
      end_ = End::kSignal;
      return false;
    case Cursor::Step::kOutermost:
      end_ = End::kOutermost;
      return false;
    default:
      end_ = End::kLost;
      return false;
  }
}

Match FindRunningFrame(MachineFrames& frames, Frame* top, const Frame* entering) {
  Frame* candidate = top;
  while (!candidate->is_sentinel() && frames.Next()) {
    const auto runs_here = [&](const Frame& frame) {
      return frame.sp() >= frames.sp() && frame.sp() < frames.cfa() &&
             frame.call_site == frames.return_address();
    };
    while (!candidate->is_sentinel() && candidate->sp() < frames.cfa() && !runs_here(*candidate)) {
      --candidate;
    }
    if (!runs_here(*candidate)) continue;

    Frame* first = candidate;
    while (runs_here(first[-1])) --first;
    Frame* end = EndOfGroup(first, candidate, top, frames.sp());
    if (entering != nullptr && frames.depth() == 0) end = WithoutEarlierCall(first, end, *entering);
    if (end != first) {
      const uintptr_t began = end[-1].sp();
      return {end - 1,     frames.depth(), began > frames.sp() ? began - frames.sp() : 0,
              frames.pc(), frames.sp(),    first};
    }
    candidate = first - 1;
  }
  return {};
}

const Frame* WithoutAbandoned(const Frame* top) {
  StackReader::Copy copy;
  StackReader reader(copy);
  const auto can_return = [&](const Frame& frame, const Frame& caller) {
    for (uintptr_t slot = caller.sp() - sizeof slot, word; slot >= frame.sp();
         slot -= sizeof slot) {
      if (!reader.Read(slot, word) || cpu::StripSignature(word) == frame.call_site) return true;
    }
    return false;
  };
  for (const Frame* frame = top; frame != nullptr && !frame->is_sentinel(); --frame) {
    if (frame[-1].is_sentinel() || MayBeInlined(frame)) continue;
    if (!can_return(*frame, frame[-1])) top = frame - 1;
  }
  return top;
}

bool MayBeInlined(const Frame* frame) {
  const Frame& below = frame[-1];
  return frame->call_site == below.call_site &&
         (frame->sp() == below.sp() || (frame->callee != below.callee && !IsOwnEntry(*frame)));
}

bool IsOwnEntry(const Frame& entering) {
  const FrameRule* rule = RuleCache::ForReturnAddress(entering.site);
  return rule != nullptr && rule->function_start == entering.callee;
}

}  // namespace tally
