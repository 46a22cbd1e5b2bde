#include "lib/calls/thread_calls.h"

#include "lib/calls/calls.h"
#include "lib/calls/fast_sites.h"

namespace tally {
namespace {

// Under alloca or uninstrumented recursion, one edge has many distances, and each needs a counter
// to stay on the fast path. Past this many, further ones share a counter on the slow path.
constexpr size_t kMostVariableCounters = 4096;

// More than a call's arguments take.
constexpr uintptr_t kVariableGap = 256;

// A function with fast counts has no shadow frame. pprof recognises one that made the call itself,
// but not one beyond uninstrumented code. Returns the return address into such a one, or 0.
uintptr_t FastCallerBeyondFirst(MachineFrames frames, int depth_of_top) {
  const bool bounded = depth_of_top != ShadowStack::Link::kUnknown;
  if (!fast::IsInUse() || (bounded && depth_of_top <= 2)) return 0;
  const StateGuard guard;
  while (frames.Next() && (!bounded || frames.depth() < depth_of_top)) {
    if (frames.depth() == 0 || !fast::IsInFastFunction(frames.pc(), guard)) continue;
    return frames.depth() > 1 ? frames.pc() : 0;
  }
  return 0;
}

}  // namespace

constinit Frame ThreadCalls::no_frames_[2] = {{}, {Frame::kEndOfSegment, 0, 0, 0}};
constinit ThreadCalls ThreadCalls::unattached_;
constinit thread_local ThreadCalls::Current ThreadCalls::current_;
constinit std::atomic<bool> ThreadCalls::any_attached_ = false;

ThreadCalls* ThreadCalls::Attach() {
  if (Own().attached()) return &Own();
  const StateGuard guard;
  if (Own().attached()) return &Own();  // A signal handler came first.
  Thread* thread = Thread::Attach(guard);
  auto* calls = thread != nullptr ? thread->GetOrMake<ThreadCalls>(guard) : nullptr;
  if (calls == nullptr || !calls->BecomeCurrent(guard)) return nullptr;
  any_attached_ = true;
  return calls;
}

void ThreadCalls::WithScratch(void (*work)(ThreadCalls&)) {
  const Current real = current_;
  auto* scratch = NewForever<ThreadCalls>();
  if (scratch != nullptr && scratch->BecomeCurrent(StateGuard())) work(*scratch);
  current_ = real;
}

bool ThreadCalls::BecomeCurrent(const StateGuard& guard) {
  if (!stack.Begin(guard)) return false;
  details = Details::Chosen();
  current_ = {details.any() ? &unattached_ : this, details.timing ? &unattached_ : this, this};
  return true;
}

void ThreadCalls::Enter(const MachineFrames& frames, const Frame& entering) {
  const ShadowStack::Link link = stack.Settle(frames, entering);
  Frame frame = entering;
  if (CallTable::Counter* counter = FindCounter(frames, entering, link)) {
    cpu::Add(counter->count, 1);
    if (details.paths) frame.path = paths.Count(stack.top()->path, counter->ledger->edge.callee);
    if (details.timing) timing.Begin(frame, counter->ledger->durations);
  } else {
    totals::AddLost(totals::kNoMemory);
  }
  stack.Push(frame, link);
}

void ThreadCalls::Exit(const MachineFrames& frames, const Frame& leaving) {
  const Frame frame = stack.Pop(frames, leaving);
  if (details.timing && !frame.is_sentinel()) timing.End(frame);
}

CallTable::Counter* ThreadCalls::FindCounter(const MachineFrames& frames, const Frame& entering,
                                             const ShadowStack::Link& link) {
  const Frame& top = *stack.top();
  CallKey key = {entering.site, entering.call_site, entering.callee, top.callee,
                 link.begins_segment ? CallKey::kUncached : top.tagged_sp - entering.sp()};
  if (const uintptr_t fast_caller = FastCallerBeyondFirst(frames, link.depth)) {
    key = {entering.site, fast_caller, entering.callee, 0, CallKey::kUncached};
  }
  const bool variable = (link.depth != 0 && link.depth != 1) || link.gap > kVariableGap;
  CallTable::Counter* counter = table.Find(key);
  if (counter == nullptr && variable && variable_counters_ >= kMostVariableCounters) {
    key.distance = CallKey::kUncached;
    counter = table.Find(key);
  }
  if (counter == nullptr) {
    const bool adjacent = link.depth == 0 || (link.depth == 1 && IsOwnEntry(entering));
    const StateGuard guard;
    const size_t before = table.size();
    counter = table.FindOrAdd(key, adjacent, guard);
    if (variable) variable_counters_ += table.size() - before;
    if (counter != nullptr && details.timing) {
      counter->ledger->durations = timing.For(counter->ledger->edge.callee, guard);
    }
  }
  return counter;
}

void ThreadCalls::Drain(const char* thread, const StateGuard& guard) {
  table.Drain(thread, guard);
  paths.Drain(thread, guard);
  timing.Drain(thread, guard);
}

void ThreadCalls::OnEnded(Thread& thread, const StateGuard& guard) {
  stack.End(guard);
  Drain(calls::IsCounting() ? thread.name() : nullptr, guard);
}

}  // namespace tally
