#include "lib/calls/calls.h"

#include "lib/calls/early_calls.h"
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

void ClearTotals(const StateGuard& guard) {
  totals::Clear(guard);
  PathTable::ClearTotals(guard);
  ThreadTiming::ClearTotals(guard);
}

void DropCallsSoFar(const StateGuard& guard) {
  ForEachThread(guard, [&](Thread&, ThreadCalls& calls) { calls.Drain(nullptr, guard); });
  ClearTotals(guard);
  fast::Drop(guard);
}

}  // namespace

void Initialize(const StateGuard& guard) { early_calls::MoveToTotals(guard); }

void Start(const StateGuard& guard) {
  if (counting) return;
  counting = true;
  hooks::SetCounting(true);
  DropCallsSoFar(guard);
}

void Stop(const StateGuard& guard) {
  counting = false;
  hooks::SetCounting(false);
  ClearTotals(guard);
}

bool IsCounting() { return counting; }

bool IsInUse() {
  return ThreadCalls::AnyAttached() || fast::IsInUse() || early_calls::AnyCounted() ||
         totals::AnyLost();
}

void OnThreadStart(const StateGuard& guard) { fast::AttachNewThread(guard); }

uint64_t Collect(const StateGuard& guard) {
  ForEachThread(guard, [&](Thread& thread, ThreadCalls& calls) {
    calls.Drain(thread.ReadName(guard), guard);
    calls.stack.DoubtOpenFrames(guard);
  });
  Segment::DoubtFramesOfAll(guard);
  fast::Collect(guard);
  return totals::Sum(guard);
}

ExtraValues Extras() {
  const Details& details = Details::Chosen();
  return {.timed = details.timing, .paths = details.paths && PathTable::HasTotals()};
}

void WriteTo(ProtoWriter& writer, bool with_wall_clock, const StateGuard& guard) {
  totals::WriteTo(writer, guard);
  const Details& details = Details::Chosen();
  if (details.paths) PathTable::WriteTotals(writer, guard);
  if (details.timing) ThreadTiming::WriteTotals(writer, guard);
  const uint64_t unseen = details.any() || with_wall_clock ? totals::SumOfFastCounts(guard) : 0;
  if (unseen != 0) {
    writer.AddLost(unseen,
                   "calls' wall time, timing and paths, since fast counts keep no shadow stack");
  }
}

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

}  // namespace tally::calls
