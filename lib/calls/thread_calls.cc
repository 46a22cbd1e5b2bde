// The hooks' slow paths. Enter reads from top to bottom, as do the functions that it calls.
#include "lib/calls/thread_calls.h"

#include "lib/base/modules.h"
#include "lib/calls/callbacks.h"
#include "lib/calls/dispatch.h"
#include "lib/calls/ended_threads.h"
#include "lib/calls/entries.h"
#include "lib/calls/fast_sites.h"
#include "lib/calls/losses.h"
#include "lib/calls/units.h"

namespace tally {
namespace {

using Guard = SignalSafeLock::Guard;

// Under alloca or uninstrumented recursion, one edge has many distances, and each needs an entry of
// its own. Past this many, further ones need a stack walk each time.
constexpr size_t kMostVariableDistances = 4096;

// About 50 MB. Further calls look up their edge and their path apart.
constexpr size_t kMostPathCounters = 1 << 18;

// More than a call's arguments take.
constexpr uintptr_t kVariableGap = 256;

constinit std::atomic<int> unloads_in_progress = 0;

ProvingKey KeyOf(const Frame& entering, const Frame& top) {
  return {entering.site, entering.call_site, entering.callee, top.callee,
          top.tagged_sp - entering.sp()};
}

PlainKey WithoutDistance(const ProvingKey& key, uintptr_t outer_return) {
  return {key.site, key.call_site, key.callee, key.caller, outer_return};
}

// A function with fast counts has no shadow frame. pprof recognises one that made the call itself,
// but not one beyond uninstrumented code. Returns the return address into such a one, or 0.
uintptr_t FastCallerBeyondFirst(MachineFrames frames, const Match& match) {
  const bool bounded = match.frame != nullptr;
  if (!fast::HasSites() || (bounded && match.depth <= 2)) return 0;
  while (frames.Next() && (!bounded || frames.depth() < match.depth)) {
    if (frames.depth() == 0 || !fast::IsInFastFunction(frames.pc())) continue;
    return frames.depth() > 1 ? frames.pc() : 0;
  }
  return 0;
}

// Nor has one that a plugin has built. Returns the nearest as a caller, or 0.
uintptr_t PluginCaller(MachineFrames& frames, const Match& match) {
  if (plugin::FirstUnit() == nullptr) return 0;
  while (frames.Next() && (match.frame == nullptr || frames.depth() < match.depth)) {
    if (frames.depth() == 0) continue;
    if (const uintptr_t caller = plugin::CallerAt(frames.pc())) return caller;
  }
  return 0;
}

EntryInfo Describe(const PlainKey& key, Edge::Kind kind) {
  EntryInfo info = {};
  const auto stable = [&](uintptr_t address) -> uintptr_t {
    if (address <= kUnknownCaller || Place::In(address) != nullptr) return address;
    const Module* module = FindModuleOfRunningCode(address);
    info.is_unloadable |= module == nullptr || !module->permanent;
    return module != nullptr ? address + module->stable_shift : address;
  };
  info.edge = {stable(BehindDispatchStub(key.callee)),
               stable(BehindDispatchStub(key.caller)),
               stable(key.site - 1),
               stable(key.call_site - 1),
               key.outer_return != 0 ? stable(key.outer_return - 1) : 0,
               kind};
  return info;
}

EntryInfo Describe(const ProvingKey& key, Edge::Kind kind) {
  return Describe(WithoutDistance(key, 0), kind);
}

}  // namespace

void ThreadCalls::Enter(const cpu::Registers& in_hook, const Frame& entering) {
  // The top frame may be right after all, or that of a fiber which has been resumed.
  Counter counter;
  const auto is_caller = [&](const Frame& top) {
    counter = FindProven(top, entering);
    return bool{counter};
  };
  ShadowStack::Link link;
  if (!is_caller(*stack.top()) && !stack.ResumeIf(entering.sp(), is_caller)) {
    // Only the machine stack can tell.
    const MachineFrames frames(Cursor(in_hook), entering);
    link = stack.FindCaller(frames, entering);
    counter = FindAfterWalk(frames, entering, link);
  }

  Frame frame = entering;
  if (counter) {
    cpu::Add(*counter.count, 1);
    if (details.paths) frame.path = paths.Count(stack.top()->path, counter.info->edge.callee);
    if (details.timing) timing.Begin(frame, counter.info->durations);
  } else {
    losses::Add(Loss::kNoMemory);
  }
  stack.Push(frame, link);
}

// A callback is counted by the place where the top frame called the uninstrumented code, which lets
// debug data name the caller. Its return slot is both the proof and the way to that place.
ThreadCalls::Counter ThreadCalls::FindProven(const Frame& top, const Frame& entering) const {
  const ProvingKey key = KeyOf(entering, top);
  if (auto* counter = direct.Find(key)) return counter;
  const auto* slot = return_slots_.Find(key);
  if (slot == nullptr) return {};
  const uintptr_t address = top.sp() - static_cast<int32_t>(slot->value);
  const uintptr_t outer_return = cpu::StripSignature(*reinterpret_cast<const uintptr_t*>(address));
  return indirect_.Find(WithoutDistance(key, outer_return));
}

ThreadCalls::Counter ThreadCalls::FindAfterWalk(const MachineFrames& frames, const Frame& entering,
                                                const ShadowStack::Link& link) {
  using Kind = Edge::Kind;
  const Match& match = link.match;
  if (const uintptr_t fast_caller = FastCallerBeyondFirst(frames, match)) {
    return FindOrAdd(indirect_, {entering.site, fast_caller, entering.callee, 0, 0},
                     Kind::kIndirect);
  }
  const ProvingKey key = KeyOf(entering, *stack.top());
  MachineFrames walked = frames;
  if (const uintptr_t caller = PluginCaller(walked, match)) {
    // The key has the return address, which tells a direct caller.
    if (walked.depth() == 1 && !link.begins_segment &&
        (direct.Find(key) != nullptr || ++variable_distances_ <= kMostVariableDistances)) {
      return FindOrAdd(direct, key, Kind::kAdjacent, {}, caller);
    }
    return FindOrAdd(indirect_, {entering.site, entering.call_site, entering.callee, caller, 0},
                     Kind::kAdjacent);
  }
  if (match.depth > 1) {
    NoteReturnSlot(key, match);
    return FindOrAdd(indirect_, WithoutDistance(key, match.pc), Kind::kIndirect);
  }
  const bool is_adjacent = match.frame != nullptr && (match.depth == 0 || IsOwnEntry(entering));
  const Kind kind = is_adjacent ? Kind::kAdjacent : Kind::kIndirect;
  const bool is_variable = match.frame == nullptr || match.gap > kVariableGap;
  if (link.begins_segment || (is_variable && direct.Find(key) == nullptr &&
                              ++variable_distances_ > kMostVariableDistances)) {
    return FindOrAdd(indirect_, WithoutDistance(key, 0), kind);
  }
  return FindOrAdd(direct, key, kind);
}

void ThreadCalls::NoteReturnSlot(const ProvingKey& key, const Match& match) {
  if (return_slots_.Find(key) != nullptr || ++variable_distances_ > kMostVariableDistances) return;
  const uintptr_t callee_sp = match.frame->tagged_sp - key.distance;
  for (uintptr_t slot = match.sp - sizeof slot; slot >= callee_sp; slot -= sizeof slot) {
    if (cpu::StripSignature(*reinterpret_cast<const uintptr_t*>(slot)) != match.pc) continue;
    const auto offset = static_cast<ReturnSlot>(match.frame->sp() - slot);
    FindOrAdd(return_slots_, key, Edge::Kind::kIndirect, offset);
    return;
  }
}

template <typename Key, typename Value>
typename CallTable<Key, Value>::Entry* ThreadCalls::FindOrAdd(CallTable<Key, Value>& table,
                                                              const Key& key, Edge::Kind kind,
                                                              Value first, uintptr_t other_caller) {
  if (auto* known = table.Find(key)) return known;
  const SignalsBlocked blocked;
  EntryInfo info = Describe(key, kind);
  if (other_caller != 0) info.edge.caller = other_caller;
  if (details.timing) info.durations = timing.For(info.edge.callee, blocked);
  const Guard guard(index_lock_);
  return table.FindOrAdd(key, info, first, unloads_in_progress > 0, guard);
}

void ThreadCalls::Exit(const cpu::Registers& in_hook, const Frame& leaving) {
  const Frame frame = stack.Pop(in_hook, leaving);
  if (!details.timing || frame.is_sentinel()) return;
  timing.End(frame, frame.is_root() ? Frame() : *stack.top());
}

// A call that longjmp leaves ends there. A jump to another stack may only suspend it.
void ThreadCalls::Jump(const cpu::Registers& target) {
  const Frame* left = stack.top();
  stack.JumpTo(target);
  if (!details.timing) return;
  if (!stack.IsInHandler()) timing.ForgetInterrupted();
  const Frame* landing = left;
  while (landing != stack.top() && !landing->is_sentinel()) --landing;
  if (landing != stack.top()) return;
  for (; left != landing; --left) timing.End(*left, left[-1]);
}

void ThreadCalls::AddPathCounter(const DirectCalls::Entry& counter, uint64_t caller_path,
                                 uint64_t path) {
  static constinit std::atomic<size_t> in_all_threads = 0;
  const ProvingKey& key = counter.key;
  const bool is_recursive = path != PathTable::Extend(caller_path, key.callee);
  if (is_recursive || caller_path == 0 || counter.info->is_unloadable ||
      in_all_threads.load(std::memory_order_relaxed) >= kMostPathCounters) {
    return;
  }
  const KeepErrno keep_errno;
  const Guard guard(index_lock_);
  ++in_all_threads;
  on_paths.FindOrAdd({key.site, key.call_site, key.callee, caller_path, key.distance},
                     {.edge = counter.info->edge, .path = PathTable::Find(path)}, 0, false, guard);
}

bool ThreadCalls::HasSeen(const ProvingKey& key) {
  const Guard guard(index_lock_);
  return direct.Find(key) != nullptr;
}

void ThreadCalls::Collect(CallTotals* totals, const char* thread) {
  const auto collect = [&](const auto& counter, EntryInfo& info) {
    const uint64_t calls = TakeNew(counter.value, info.collected);
    if (calls == 0 || totals == nullptr) return;
    totals->AddCalls(info.edge, thread, calls);
    if (info.path != nullptr) totals->AddCalls(*info.path, thread, calls);
  };
  direct.ForEach(collect);
  indirect_.ForEach(collect);
  on_paths.ForEach(collect);
  paths.Collect(totals, thread);
  timing.Collect(totals, thread);
}

// In this order a call that ends meanwhile is never missing. It may be there twice.
void ThreadCalls::ReportToTimeline(const Thread& thread) {
  for (const Frame* top : stack.OpenTops()) {
    if (top != nullptr && thread.IsRunning()) timing.ReportPresent(thread, WithoutAbandoned(top));
  }
  timing.ReportEnded(thread);
}

void ThreadCalls::OnEnding(const ThreadListGuard&) {
  if (timeline::is_on) timing.EndUnfinished(stack.top());
}

void ThreadCalls::OnEnded(Thread& thread, const ThreadListGuard& guard) {
  timing.ForgetInterrupted();
  if (timeline::is_on) timing.ReportEnded(thread);
  stack.End();
  Collect(ended_threads::Totals(guard), thread.name());
}

void ThreadCalls::BeginUnloading() {
  const SignalsBlocked blocked;
  ++unloads_in_progress;
  Thread::ForEachPart<ThreadCalls>([](ThreadCalls& calls) {
    const Guard guard(calls.index_lock_);
    calls.direct.HideUnloadable(guard);
    calls.indirect_.HideUnloadable(guard);
    calls.return_slots_.HideUnloadable(guard);
  });
}

// The child of a fork may end one that it has forgotten.
void ThreadCalls::EndUnloading() {
  plugin::ForgetUnloaded();
  if (--unloads_in_progress < 0) ++unloads_in_progress;
}

void ThreadCalls::ForgetUnloadingAfterFork() { unloads_in_progress = 0; }

constinit ThreadCalls ThreadCalls::unattached_;
constinit thread_local ThreadCalls::Current ThreadCalls::current_;
constinit std::atomic<bool> ThreadCalls::any_attached_ = false;

ThreadCalls* ThreadCalls::Attach() {
  if (Own().attached()) return &Own();
  const SignalsBlocked blocked;
  if (Own().attached()) return &Own();  // A signal handler came first.
  const ThreadListGuard guard;
  Thread* thread = Thread::Attach(guard);
  auto* calls = thread != nullptr ? thread->GetOrMake<ThreadCalls>(guard) : nullptr;
  if (calls == nullptr || !calls->BecomeCurrent(blocked)) return nullptr;
  any_attached_ = true;
  plugin::has_other_ways = true;
  return calls;
}

void ThreadCalls::WithScratch(void (*work)(ThreadCalls&, const SignalsBlocked&)) {
  const SignalsBlocked blocked;
  const Current real = current_;
  auto* scratch = NewForever<ThreadCalls>();
  if (scratch != nullptr && scratch->BecomeCurrent(blocked)) work(*scratch, blocked);
  current_ = real;
}

bool ThreadCalls::BecomeCurrent(const SignalsBlocked& blocked) {
  if (!stack.Begin(blocked)) return false;
  details = Details::Chosen();
  current_ = {details.any() ? &unattached_ : this, details.timing ? &unattached_ : this, this};
  return true;
}

}  // namespace tally
