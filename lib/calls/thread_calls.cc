#include "lib/calls/thread_calls.h"

#include "lib/calls/calls.h"

namespace tally {
namespace {

// Under alloca or uninstrumented recursion, one edge has many distances, and each needs a counter
// to stay on the fast path. Past this many, further ones share a counter on the slow path.
constexpr size_t kMostVariableCounters = 4096;

// More than a call's arguments take.
constexpr uintptr_t kVariableGap = 256;

}  // namespace

constinit Frame ThreadCalls::no_frames_[2] = {{}, {Frame::kEndOfSegment, 0, 0, 0}};
constinit ThreadCalls ThreadCalls::unattached_;
constinit thread_local ThreadCalls* ThreadCalls::current_ = &unattached_;
constinit std::atomic<bool> ThreadCalls::any_attached_ = false;

ThreadCalls* ThreadCalls::Attach() {
  if (current_->attached()) return current_;
  const StateGuard guard;
  if (current_->attached()) return current_;  // A signal handler came first.
  Thread* thread = Thread::Attach(guard);
  auto* calls = thread != nullptr ? thread->GetOrMake<ThreadCalls>(guard) : nullptr;
  if (calls == nullptr || !calls->stack.Begin(guard)) return nullptr;
  any_attached_ = true;
  return current_ = calls;
}

void ThreadCalls::Enter(const MachineFrames& frames, const Frame& entering) {
  const ShadowStack::Link link = stack.Settle(frames, entering);
  Count(frames, entering, link);
  stack.Push(entering, link);
}

void ThreadCalls::Count([[maybe_unused]] const MachineFrames& frames, const Frame& entering,
                        const ShadowStack::Link& link) {
  const Frame& top = *stack.top();
  CallKey key = {entering.site, entering.call_site, entering.callee, top.callee,
                 link.begins_segment ? CallKey::kUncached : top.tagged_sp - entering.sp()};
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
  }
  if (counter == nullptr) return totals::AddLost(1);
  cpu::Increment(counter->count);
}

void ThreadCalls::OnEnded(Thread& thread, const StateGuard& guard) {
  stack.End(guard);
  table.Drain(calls::IsCounting() ? thread.name() : nullptr, guard);
}

}  // namespace tally
