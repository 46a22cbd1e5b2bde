#include "lib/calls/call_source.h"

#include "lib/calls/calibration.h"
#include "lib/calls/early_calls.h"
#include "lib/calls/ended_threads.h"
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

void CallSource::Initialize(const Settings&) {
  early_calls::MoveTo(totals_);
  if (Details::Chosen().timing) CalibrateTiming();
}

void CallSource::Start(const Settings& settings) {
  reads_shadow_stacks_ = Details::Chosen().any() || settings.wall == WallTime::kFromShadowStacks;
  if (std::exchange(counting_, true)) return;
  hooks::SetCounting(true);
  DropCallsSoFar();
}

void CallSource::Stop() {
  counting_ = false;
  hooks::SetCounting(false);
  ended_threads::Take(false).Clear();
  totals_.Clear();
  losses::Clear();
}

// The next Start drops the calls.
void CallSource::ForgetParent() {
  ThreadCalls::ForgetUnloadingAfterFork();
  counting_ = false;
}

void CallSource::Collect() {
  ForEachThread([&](Thread& thread, ThreadCalls& calls) {
    calls.Collect(&totals_, thread.ReadName());
    calls.stack.NoteOpenFrames();
  });
  Segment::NoteOpenFramesOfAll();
  fast::Collect(totals_);
  CallTotals ended = ended_threads::Take(true);
  totals_.TakeOver(ended);
  has_paths_ = Details::Chosen().paths && !PathTable::IsOverLimit();
  if (!has_paths_) totals_.DropPaths();
}

void CallSource::Describe(CpuProfileHeader& header) const {
  header.extra.timed = Details::Chosen().timing;
  header.extra.paths = has_paths_;
  header.needs_proto |=
      ThreadCalls::AnyAttached() || fast::IsInUse() || early_calls::AnyCounted() || losses::Any();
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
                   "calls' wall time, timing and paths, since fast counts keep no shadow stack");
  }
}

void CallSource::OnThreadStart(const ThreadListGuard& guard) { fast::AttachNewThread(guard); }

void CallSource::DropCallsSoFar() {
  totals_.Clear();
  losses::Clear();
  ForEachThread([](Thread&, ThreadCalls& calls) { calls.Collect(nullptr, nullptr); });
  fast::Drop(totals_);
  ended_threads::Take(true).Clear();
}

}  // namespace tally
