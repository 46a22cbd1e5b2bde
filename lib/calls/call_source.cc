#include "lib/calls/call_source.h"

#include "lib/calls/calibration.h"
#include "lib/calls/early_calls.h"
#include "lib/calls/ended_threads.h"
#include "lib/calls/entries.h"
#include "lib/calls/entry_slots.h"
#include "lib/calls/fast_counters.h"
#include "lib/calls/fast_sites.h"
#include "lib/calls/hooks.h"
#include "lib/calls/losses.h"
#include "lib/calls/thread_calls.h"

namespace tally {
namespace {

template <typename Visitor>
void ForEachThread(Visitor visit) {
  Thread::ForEachUnlocked([&](Thread& thread) {
    if (auto* calls = thread.Get<ThreadCalls>()) visit(thread, *calls);
  });
}

}  // namespace

void CallSource::Initialize(const Settings& settings) {
  early_calls::MoveTo(totals_);
  plugin::Initialize(!settings.must_find_threads);
  if (Details::Chosen().timing) CalibrateTiming();
}

void CallSource::Start(const Settings&) {
  reads_shadow_stacks_ = Details::Chosen().any();
  if (std::exchange(counting_, true)) return;
  hooks::SetCounting(true);
  DropCallsSoFar();
}

void CallSource::Stop() {
  counting_ = false;
  totals_.Clear();
  if (is_watched_) return;
  hooks::SetCounting(false);
  ended_threads::Take(false).Clear();
  losses::Clear();
}

// The next Start drops the calls.
void CallSource::ForgetParent() {
  ThreadCalls::ForgetUnloadingAfterFork();
  counting_ = false;
}

void CallSource::Collect() {
  is_watched_ ? Watch() : Gather(totals_);
  has_paths_ = Details::Chosen().paths && !PathTable::IsOverLimit();
  if (!has_paths_) totals_.DropPaths();
  if (!timeline::is_on) return;
  ForEachThread([](Thread& thread, ThreadCalls& calls) { calls.ReportToTimeline(thread); });
}

std::optional<uint64_t> CallSource::ReadCalls(uintptr_t caller, uintptr_t callee) {
  if (!is_watched_) {
    hooks::SetCounting(true);
    counting_ ? Gather(totals_) : DropCallsSoFar();
    is_watched_ = true;
  }
  Watch();
  return IsInUse() && !losses::AnyCalls() ? watched_.Calls(caller, callee) : std::nullopt;
}

void CallSource::Gather(CallTotals& totals) {
  ForEachThread([&](Thread& thread, ThreadCalls& calls) {
    calls.Collect(&totals, thread.ReadName());
    calls.stack.NoteOpenFrames();
  });
  Segment::NoteOpenFramesOfAll();
  fast::Collect(totals);
  plugin::EntrySlots::CollectAll(&totals);
  CallTotals ended = ended_threads::Take(true);
  totals.TakeOver(ended);
}

void CallSource::Watch() {
  CallTotals fresh;
  Gather(fresh);
  watched_.Add(fresh);
  counting_ ? totals_.TakeOver(fresh) : fresh.Clear();
}

bool CallSource::IsInUse() {
  return ThreadCalls::AnyAttached() || fast::IsInUse() || early_calls::AnyCounted();
}

void CallSource::Describe(CpuProfileHeader& header) const {
  header.extra.timed = Details::Chosen().timing;
  header.extra.paths = has_paths_;
  header.needs_proto |= IsInUse() || losses::Any();
}

void CallSource::WriteTo(ProfileWriter& writer) const {
  totals_.WriteTo(writer);
  losses::WriteTo(writer);
  if (Details::Chosen().paths && !has_paths_) {
    writer.AddLost(PathTable::kMostPaths,
                   "or more call paths, which is the limit: only edges are kept");
  }
  if (reads_shadow_stacks_ && totals_.fast_calls() != 0) {
    writer.AddLost(totals_.fast_calls(),
                   "calls' timing and paths, since only the hooks keep a shadow stack");
  }
}

void CallSource::OnThreadStart(const ThreadListGuard& guard) { fast::AttachNewThread(guard); }

void CallSource::DropCallsSoFar() {
  if (is_watched_) {
    Watch();
    return totals_.Clear();
  }
  totals_.Clear();
  losses::Clear();
  ForEachThread([](Thread&, ThreadCalls& calls) { calls.Collect(nullptr, nullptr); });
  fast::Drop(totals_);
  plugin::EntrySlots::CollectAll(nullptr);
  ended_threads::Take(true).Clear();
}

}  // namespace tally
