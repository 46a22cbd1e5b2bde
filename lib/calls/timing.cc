#include "lib/calls/timing.h"

#include "lib/base/system.h"
#include "lib/calls/call_totals.h"
#include "lib/calls/counter_list.h"
#include "lib/calls/losses.h"

namespace tally {
namespace {

// One reading of both clocks, from which the rate of the counter follows.
constinit uint64_t first_ticks = 0;
constinit int64_t first_nanoseconds = 0;

// A call that ends meanwhile may have its bucket in this collection and its other figures in the
// next. Those wait for a bucket to go with.
void CollectFrom(Durations& own, CallTotals* totals, const char* thread) {
  for (int row = 0; row < Durations::kRows; ++row) {
    Durations::Row* buckets = __atomic_load_n(&own.rows[row], __ATOMIC_ACQUIRE);
    for (int at = 0; buckets != nullptr && at < std::ssize(buckets->buckets); ++at) {
      Durations::Bucket& bucket = buckets->buckets[at];
      const uint64_t calls = TakeNew(bucket.calls, bucket.collected_calls);
      if (calls == 0) continue;
      const CallTotals::TimedCalls timed = {calls, TakeNew(bucket.ticks, bucket.collected_ticks),
                                            TakeNew(own.elapsed, own.collected_elapsed),
                                            __atomic_exchange_n(&own.longest, 0, __ATOMIC_RELAXED)};
      if (totals == nullptr) continue;
      totals->AddTimes(own.function, row << Durations::kBucketBits | at, thread, timed);
    }
  }
}

}  // namespace

constinit ThreadTiming::Cost ThreadTiming::cost_;

void ThreadTiming::SetCost(const Cost& cost) {
  cost_ = cost;
  if (first_ticks != 0) return;
  first_nanoseconds = Nanoseconds(CLOCK_MONOTONIC);
  first_ticks = cpu::Ticks();
}

double ThreadTiming::NanosecondsPerTick() {
  return static_cast<double>(Nanoseconds(CLOCK_MONOTONIC) - first_nanoseconds) /
         static_cast<double>(cpu::Ticks() - first_ticks);
}

Durations* ThreadTiming::For(uintptr_t function, const SignalsBlocked&) {
  Durations* durations = by_function_.Find(
      HashWord(function), [&](const Durations& known) { return known.function == function; });
  if (durations != nullptr) return durations;
  durations = NewForever<Durations>();
  if (durations == nullptr) return nullptr;
  durations->function = function;
  durations->owner = this;
  durations->older = newest_;
  newest_ = durations;
  by_function_.Insert(HashWord(function), durations);
  return durations;
}

void ThreadTiming::Collect(CallTotals* totals, const char* thread) {
  for (Durations* own = newest_; own != nullptr; own = own->older)
    CollectFrom(*own, totals, thread);
}

void ThreadTiming::EndUnfinished(const Frame* top) {
  ForEachUnfinished(top, [&](const timeline::Call& call) { Queue(call); });
}

void ThreadTiming::ReportPresent(const Thread& thread, const Frame* top) const {
  ForEachUnfinished(top, [&](const timeline::Call& call) { timeline::AddPresent(thread, call); });
}

void ThreadTiming::ReportEnded(const Thread& thread) {
  if (timeline::CallQueue* queue = queue_) queue->Flush(thread);
}

void ThreadTiming::ForgetInterrupted() {
  if (timeline::CallQueue* queue = queue_) queue->ForgetInterrupted();
}

timeline::Call ThreadTiming::CallOf(const Frame& frame, const Frame& caller, int64_t length) const {
  const auto began = static_cast<int64_t>(frame.began);
  return {frame.durations->function, began, began + length,
          caller.is_sentinel() ? 0 : static_cast<int64_t>(caller.began),
          WithoutHooks(length, frame)};
}

void ThreadTiming::AddToTimeline(const Frame& frame, const Frame& caller, int64_t length) {
  const KeepErrno keep_errno;
  const uint64_t start = cpu::Ticks();
  Queue(CallOf(frame, caller, length));
  cpu::Add(overhead_, (cpu::Ticks() - start) << kCostBits);
}

void ThreadTiming::Queue(const timeline::Call& call) {
  if (timeline::CallQueue* none = nullptr; queue_ == none) {  // A signal handler may make it first.
    queue_.compare_exchange_strong(none, NewForever<timeline::CallQueue>());
  }
  timeline::CallQueue* queue = queue_;
  queue != nullptr ? queue->Add(call) : NoteUntimed();
}

// The thread may be running. A frame that it has used anew has another beginning.
template <typename Visitor>
void ThreadTiming::ForEachUnfinished(const Frame* top, Visitor visit) const {
  const uint64_t now = cpu::Ticks();
  for (; top != nullptr && !top->is_sentinel(); --top) {
    const Frame frame = *top;
    std::atomic_thread_fence(std::memory_order_acquire);
    const auto length = static_cast<int64_t>(now - frame.began);
    if (frame.durations == nullptr || frame.durations->owner != this || frame.began != top->began ||
        length < timeline::shortest_call_ticks) {
      continue;
    }
    timeline::Call call = CallOf(frame, top[-1], length);
    call.is_unfinished = true;
    visit(call);
  }
}

bool ThreadTiming::AddRow(Durations& durations, int row) {
  const KeepErrno keep_errno;
  Durations::Row* none = nullptr;  // A signal handler may add it first.
  __atomic_compare_exchange_n(&durations.rows[row], &none, NewForever<Durations::Row>(), false,
                              __ATOMIC_RELEASE, __ATOMIC_RELAXED);
  return durations.rows[row] != nullptr;
}

void ThreadTiming::NoteUntimed() { losses::Add(Loss::kUntimed); }

}  // namespace tally
