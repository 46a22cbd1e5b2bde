#include "lib/timeline/timeline.h"

#include <unistd.h>

#include <algorithm>

#include "lib/base/cpu.h"
#include "lib/base/mapped_vector.h"
#include "lib/base/system.h"
#include "lib/timeline/lanes.h"
#include "lib/timeline/longest.h"
#include "lib/timeline/sample_log.h"

namespace tally::timeline {
namespace {

using Guard = SignalSafeLock::Guard;

constexpr size_t kMostCalls = 1 << 16;
constexpr size_t kMostWaits = 1 << 14;

// One reading of both clocks.
struct Moment {
  static Moment Now() { return {static_cast<int64_t>(cpu::Ticks()), Nanoseconds(CLOCK_MONOTONIC)}; }

  int64_t ticks = 0;
  int64_t nanoseconds = 0;
};

struct Store {
  SignalSafeLock lock;
  Moment start;
  Lanes lanes;
  Longest<Call, kMostCalls> calls, present_calls;
  Longest<LockWait, kMostWaits> waits, present_waits;
  SampleLog samples;
  uint64_t lost = 0;
};
constinit Store store;

template <typename Event, size_t kCapacity>
void Keep(Longest<Event, kCapacity>& events, const Thread& thread, Event event, const Guard&) {
  if (!is_on) return;
  const Lanes::Lane* lane = store.lanes.Of(thread);
  if (lane != nullptr) event.lane = lane->number;
  store.lost += lane == nullptr || !events.Add(event);
}

// A queue may still hold those of an earlier profile, or of a fork's parent.
void Keep(const Thread& thread, const Call& call, const Guard& guard) {
  if (!is_on || call.ended < store.start.ticks) return;
  Keep(store.calls, thread, call, guard);
  shortest_call_ticks = store.calls.threshold();
}

// All that is written, so that no thread waits for the writer.
class Copy {
 public:
  Copy() {
    const Guard guard(store.lock);
    store.lanes.ForEach([&](const Lanes::Lane& lane) { lanes_.Push(lane); });
    for (const auto* calls : {&store.calls, &store.present_calls}) calls_.Append(calls->events());
    for (const auto* waits : {&store.waits, &store.present_waits}) waits_.Append(waits->events());
    samples_.Append(store.samples.entries());
    store.samples.set_pinned(true);
    lost_ = store.lost;
    const Moment now = Moment::Now();
    tick_ns_ = static_cast<double>(now.nanoseconds - store.start.nanoseconds) /
               static_cast<double>(std::max<int64_t>(now.ticks - store.start.ticks, 1));
    detail_ = {LengthOfTicks(std::max(store.calls.threshold(), store.present_calls.threshold())),
               std::max(store.waits.threshold(), store.present_waits.threshold()),
               store.samples.grain()};
  }
  Copy(const Copy&) = delete;
  ~Copy() {
    const Guard guard(store.lock);
    store.samples.set_pinned(false);
  }

  void WriteTo(ProfileWriter& writer) {
    if (lanes_.failed() || calls_.failed() || waits_.failed() || samples_.failed()) {
      return writer.AddLost(1, "timeline, for lack of memory");
    }
    if (lost_ != 0) writer.AddLost(lost_, "events of the timeline, for lack of room");
    writer.Add(detail_);
    std::sort(lanes_.begin(), lanes_.end(), [](auto& a, auto& b) { return a.number < b.number; });
    const int process = getpid();
    for (const Lanes::Lane& lane : lanes_) writer.Add(TimelineLane{process, lane.tid, lane.name});
    for (const Call& call : calls_) writer.Add(EventOf(call));
    for (const LockWait& wait : waits_) writer.Add(EventOf(wait));
    for (const SampleLog::Entry& sample : samples_) writer.Add(EventOf(sample));
  }

 private:
  int64_t LengthOfTicks(int64_t ticks) const {
    return static_cast<int64_t>(static_cast<double>(std::max<int64_t>(ticks, 0)) * tick_ns_);
  }
  int64_t TimeOfTick(int64_t tick) const { return LengthOfTicks(tick - store.start.ticks); }

  std::string_view UnlessLanes(const char* name, uint32_t lane) const {
    return name == lanes_[lane].name ? "" : name;
  }

  TimelineEvent EventOf(const Call& call) const {
    TimelineEvent event = {EventKind::kCall,       call.lane,
                           {&call.function, 1},    TimeOfTick(call.began),
                           TimeOfTick(call.ended), call.is_unfinished};
    event.took = LengthOfTicks(std::min(call.took, call.ended - store.start.ticks));
    if (call.caller_began != 0) event.caller_start = TimeOfTick(call.caller_began);
    return event;
  }

  TimelineEvent EventOf(const LockWait& wait) const {
    return {.kind = EventKind::kLockWait,
            .lane = wait.lane,
            .stack = wait.stack,
            .start = std::max<int64_t>(wait.began - store.start.nanoseconds, 0),
            .end = std::max<int64_t>(wait.ended - store.start.nanoseconds, 0),
            .is_unfinished = wait.is_unfinished,
            .thread = UnlessLanes(wait.thread, wait.lane),
            .lock = wait.lock};
  }

  TimelineEvent EventOf(const SampleLog::Entry& sample) const {
    return {.kind = EventKind::kSample,
            .lane = sample.lane,
            .stack = sample.place->stack,
            .start = sample.began,
            .end = sample.ended,
            .thread = UnlessLanes(sample.place->thread.data(), sample.lane),
            .state = sample.place->state,
            .periods = sample.periods,
            .wall_ns = sample.wall_ns};
  }

  MappedVector<Lanes::Lane> lanes_;
  MappedVector<Call> calls_;
  MappedVector<LockWait> waits_;
  MappedVector<SampleLog::Entry> samples_;
  TimelineDetail detail_;
  uint64_t lost_ = 0;
  double tick_ns_ = 0;
};

}  // namespace

void CallQueue::Add(const Call& call) {
  if (is_adding_) return Keep(*Thread::Current(), call, Guard(store.lock));  // In a handler.
  is_adding_ = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const size_t at = added_.load(std::memory_order_relaxed);
  if (at - flushed_.load(std::memory_order_acquire) == kCapacity) Flush(*Thread::Current());
  calls_[at % kCapacity] = call;
  added_.store(at + 1, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  is_adding_ = false;
}

void CallQueue::Flush(const Thread& owner) {
  const Guard guard(store.lock);
  const size_t end = added_.load(std::memory_order_acquire);
  for (size_t at = flushed_; at < end; ++at) Keep(owner, calls_[at % kCapacity], guard);
  flushed_ = end;
}

void Add(const Thread& thread, const LockWait& wait) {
  Keep(store.waits, thread, wait, Guard(store.lock));
}

void Add(const Thread& thread, const TimeSample& sample, int64_t began, int64_t ended) {
  const Guard guard(store.lock);
  if (!is_on) return;
  const auto since_start = [](int64_t time) {
    return std::max<int64_t>(time - store.start.nanoseconds, 0);
  };
  const Lanes::Lane* lane = store.lanes.Of(thread);
  store.lost += lane == nullptr ||
                !store.samples.Add(lane->number, sample, since_start(began), since_start(ended));
}

void AddPresent(const Thread& thread, const Call& call) {
  Keep(store.present_calls, thread, call, Guard(store.lock));
}

void AddPresent(const Thread& thread, const LockWait& wait) {
  Keep(store.present_waits, thread, wait, Guard(store.lock));
}

void TimelineSource::Start(const Settings& settings) {
  if (!settings.timeline) return;
  const Guard guard(store.lock);
  store.start = Moment::Now();
  is_on = true;
  shortest_call_ticks = 0;
}

void TimelineSource::Stop() {
  if (!is_on) return;
  const Guard guard(store.lock);
  shortest_call_ticks = INT64_MAX;
  store.lanes.Clear();
  for (auto* calls : {&store.calls, &store.present_calls}) calls->Clear();
  for (auto* waits : {&store.waits, &store.present_waits}) waits->Clear();
  store.samples.Clear();
  store.lost = 0;
  // Last, so that the child of a fork in between clears them again.
  std::atomic_thread_fence(std::memory_order_release);
  is_on = false;
}

void TimelineSource::Collect() {
  if (!is_on) return;
  const Guard guard(store.lock);
  store.present_calls.Clear();
  store.present_waits.Clear();
}

void TimelineSource::Describe(CpuProfileHeader& header) const {
  if (is_on) header.extra.timeline = header.needs_proto = true;
}

void TimelineSource::WriteTo(ProfileWriter& writer) const {
  if (is_on) Copy().WriteTo(writer);
}

}  // namespace tally::timeline
