#include "lib/calls/thread_calls.h"

#include "lib/calls/calls.h"
#include "lib/calls/fast_sites.h"

namespace tally {
namespace {

// Under alloca or uninstrumented recursion, one edge has many distances, and each needs a counter
// or gate of its own. Past this many, further ones need a stack walk each time.
constexpr size_t kMostVariableCounters = 4096;

// About 50 MB. Further calls look up their edge and their path apart.
constexpr size_t kMostShortcuts = 1 << 18;

// More than a call's arguments take.
constexpr uintptr_t kVariableGap = 256;

CallKey KeyOf(const Frame& entering, const Frame& top) {
  return {entering.site, entering.call_site, entering.callee, top.callee,
          top.tagged_sp - entering.sp()};
}

// A function with fast counts has no shadow frame. pprof recognises one that made the call itself,
// but not one beyond uninstrumented code. Returns the return address into such a one, or 0.
uintptr_t FastCallerBeyondFirst(MachineFrames frames, const Match& match) {
  const bool bounded = match.frame != nullptr;
  if (!fast::IsInUse() || (bounded && match.depth <= 2)) return 0;
  const StateGuard guard;
  while (frames.Next() && (!bounded || frames.depth() < match.depth)) {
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

void ThreadCalls::Enter(const cpu::Registers& in_hook, const Frame& entering) {
  ShadowStack::Link link;
  CallTable::Counter* counter = FindCallback(entering);
  if (counter == nullptr) {
    const MachineFrames frames(Cursor(in_hook), entering);
    link = stack.Settle(frames, entering);
    counter = FindCounter(frames, entering, link);
  }
  Frame frame = entering;
  if (counter != nullptr) {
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

// A call that longjmp leaves ends there. A jump to another stack may only suspend it.
void ThreadCalls::Jump(const cpu::Registers& target) {
  const Frame* left = stack.top();
  stack.JumpTo(target);
  if (!details.timing) return;
  const Frame* landing = left;
  while (landing != stack.top() && !landing->is_sentinel()) --landing;
  if (landing != stack.top()) return;
  for (; left != landing; --left) timing.End(*left);
}

// A call from uninstrumented code is counted by the place where the top frame called that code,
// which lets debug data name the caller. A gate proves the top frame right, as any hit does, and
// says where on the stack that return address lies.
CallTable::Counter* ThreadCalls::FindCallback(const Frame& entering) const {
  const Frame& top = *stack.top();
  CallKey key = KeyOf(entering, top);
  if (key.distance >= CallKey::kGate) return nullptr;
  key.distance += CallKey::kGate;
  const CallTable::Counter* gate = table.Find(key);
  if (gate == nullptr) return nullptr;
  const auto* slot = reinterpret_cast<const uintptr_t*>(top.sp() - gate->ledger->return_slot);
  key.distance = CallKey::kUncached | cpu::StripSignature(*slot);
  return table.Find(key);
}

CallTable::Counter* ThreadCalls::FindCounter(const MachineFrames& frames, const Frame& entering,
                                             const ShadowStack::Link& link) {
  const Match& match = link.match;
  if (const uintptr_t fast_caller = FastCallerBeyondFirst(frames, match)) {
    return FindOrAdd({entering.site, fast_caller, entering.callee, 0, CallKey::kUncached}, false);
  }
  CallKey key = KeyOf(entering, *stack.top());
  if (match.depth > 1) {
    AddGate(key, match);
    key.distance = CallKey::kUncached | match.pc;
    return FindOrAdd(key, false);
  }
  const bool variable = match.frame == nullptr || match.gap > kVariableGap;
  if (link.begins_segment ||
      (variable && table.Find(key) == nullptr && ++variable_counters_ > kMostVariableCounters)) {
    key.distance = CallKey::kUncached;
  }
  return FindOrAdd(key, match.frame != nullptr && (match.depth == 0 || IsOwnEntry(entering)));
}

CallTable::Counter* ThreadCalls::FindOrAdd(const CallKey& key, bool adjacent) {
  if (CallTable::Counter* known = table.Find(key)) return known;
  const StateGuard guard;
  CallTable::Counter* counter = table.FindOrAdd(key, adjacent, guard);
  if (counter != nullptr && details.timing) {
    counter->ledger->durations = timing.For(counter->ledger->edge.callee, guard);
  }
  return counter;
}

void ThreadCalls::AddGate(CallKey key, const Match& match) {
  const uintptr_t callee_sp = match.frame->tagged_sp - key.distance;
  key.distance += CallKey::kGate;
  if (table.Find(key) != nullptr || ++variable_counters_ > kMostVariableCounters) return;
  for (uintptr_t slot = match.sp - sizeof slot; slot >= callee_sp; slot -= sizeof slot) {
    if (cpu::StripSignature(*reinterpret_cast<const uintptr_t*>(slot)) != match.pc) continue;
    const StateGuard guard;
    CallTable::Counter* gate = table.FindOrAdd(key, false, guard);
    if (gate != nullptr) gate->ledger->return_slot = static_cast<int32_t>(match.frame->sp() - slot);
    return;
  }
}

void ThreadCalls::AddShortcut(const CallTable::Counter& counter, uint64_t caller_path,
                              uint64_t path) {
  static constinit std::atomic<size_t> in_all_threads = 0;
  const bool is_recursive = path != PathTable::Extend(caller_path, counter.key.callee);
  if (is_recursive || caller_path == 0 || counter.ledger->unloadable ||
      in_all_threads.load(std::memory_order_relaxed) >= kMostShortcuts) {
    return;
  }
  const KeepErrno keep_errno;
  CallKey key = counter.key;
  key.caller = caller_path;
  ++in_all_threads;
  shortcuts.AddShortcut(key, counter, path, StateGuard());
}

void ThreadCalls::Drain(const char* thread, const StateGuard& guard) {
  table.Drain(thread, guard);
  shortcuts.Drain(thread, guard);
  paths.Drain(thread, guard);
  timing.Drain(thread, guard);
}

void ThreadCalls::OnEnded(Thread& thread, const StateGuard& guard) {
  stack.End(guard);
  Drain(calls::IsCounting() ? thread.name() : nullptr, guard);
}

}  // namespace tally
