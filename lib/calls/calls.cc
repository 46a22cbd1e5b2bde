#include "lib/calls/calls.h"

#include "lib/calls/fast_counters.h"
#include "lib/calls/fast_sites.h"
#include "lib/calls/hooks.h"
#include "lib/calls/thread_calls.h"

namespace tally::calls {
namespace {

constinit std::atomic<bool> counting = true;

template <typename Visitor>
void ForEachThread(const StateGuard& guard, Visitor visit) {
  Thread::ForEach(guard, [&](Thread& thread) {
    if (auto* calls = thread.Get<ThreadCalls>()) visit(thread, *calls);
  });
}

void DropCallsSoFar(const StateGuard& guard) {
  ForEachThread(guard, [&](Thread&, ThreadCalls& calls) { calls.table.Drain(nullptr, guard); });
  totals::Clear(guard);
  fast::Drop(guard);
}

}  // namespace

void Start(const StateGuard& guard) {
  if (counting) return;
  counting = true;
  hooks::SetCounting(true);
  DropCallsSoFar(guard);
}

void Stop(const StateGuard& guard) {
  counting = false;
  hooks::SetCounting(false);
  totals::Clear(guard);
}

bool IsCounting() { return counting; }

bool IsInUse() { return ThreadCalls::AnyAttached() || fast::IsInUse() || totals::AnyLost(); }

void OnThreadStart(const StateGuard& guard) { fast::AttachNewThread(guard); }

uint64_t Collect(const StateGuard& guard) {
  ForEachThread(guard, [&](Thread& thread, ThreadCalls& calls) {
    calls.table.Drain(thread.ReadName(guard), guard);
    calls.stack.DoubtOpenFrames(guard);
  });
  Segment::DoubtFramesOfAll(guard);
  fast::Collect(guard);
  return totals::Sum(guard);
}

void WriteTo(ProtoWriter& writer, const StateGuard& guard) { totals::WriteTo(writer, guard); }

void ResetAfterFork(const StateGuard& guard) {
  CallTable::ForgetUnloadingAfterFork();
  if (counting) DropCallsSoFar(guard);
}

void BeginUnloading() {
  const StateGuard guard;
  CallTable::BeginUnloading(guard);
  ForEachThread(guard, [&](Thread&, ThreadCalls& calls) { calls.table.HideUnloadable(guard); });
}

void EndUnloading() { CallTable::EndUnloading(StateGuard()); }

void NoteJump(uintptr_t sp) {
  ThreadCalls& calls = ThreadCalls::Current();
  if (calls.attached()) calls.stack.JumpTo(sp);
}

}  // namespace tally::calls
