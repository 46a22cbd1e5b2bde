// How long calls take, by the CPU's counter. The rules on threads and signals are a CallTable's.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "lib/base/cpu.h"
#include "lib/base/lock.h"
#include "lib/base/pointer_set.h"
#include "lib/calls/frame.h"
#include "lib/timeline/timeline.h"

namespace tally {

class CallTotals;
class ThreadTiming;

// The durations of one function's calls on one thread, in ticks.
struct Durations {
  static constexpr int kBucketBits = 3;
  static constexpr int kRows = 64 - kBucketBits + 1;

  struct Bucket {
    uint64_t calls;
    uint64_t ticks;
    uint64_t collected_calls;
    uint64_t collected_ticks;
  };
  // The buckets of one doubling.
  struct Row {
    Bucket buckets[1 << kBucketBits];
  };

  uintptr_t function;  // A stable address.
  const ThreadTiming* owner;
  uint64_t elapsed;  // During which at least one of its calls was running.
  uint64_t collected_elapsed;
  uint64_t longest;
  Durations* older;
  Row* rows[kRows];
};

class ThreadTiming {
 public:
  // What the hooks add to a call: between its own two readings, and in all. In 1/256 of a tick.
  struct Cost {
    uint64_t inside = 0;
    uint64_t whole = 0;
  };
  static constexpr int kCostBits = 8;
  static void SetCost(const Cost& cost);

  static double NanosecondsPerTick();

  // Only on the thread itself. Null if there is no memory.
  Durations* For(uintptr_t function, const SignalsBlocked&);

  [[gnu::always_inline]] void Begin(Frame& frame, Durations* durations) {
    frame.durations = durations;
    frame.elapsed_before = durations != nullptr ? durations->elapsed : 0;
    cpu::Add(overhead_, cost_.whole - cost_.inside);
    frame.overhead_before = overhead_;
    frame.began = cpu::Ticks();
  }

  // `caller` may be a sentinel.
  [[gnu::always_inline]] void End(const Frame& frame, const Frame& caller) {
    cpu::Add(overhead_, cost_.inside);
    const auto length = static_cast<int64_t>(cpu::Ticks() - frame.began);
    const uint64_t ticks = WithoutHooks(length, frame);
    Durations* durations = frame.durations;
    const int shift =
        std::max(static_cast<int>(std::bit_width(ticks)) - Durations::kBucketBits - 1, -1);
    if (durations == nullptr || durations->owner != this ||
        (durations->rows[shift + 1] == nullptr && !AddRow(*durations, shift + 1))) [[unlikely]] {
      return NoteUntimed();
    }
    auto& buckets = durations->rows[shift + 1]->buckets;
    Durations::Bucket& bucket = buckets[(ticks >> std::max(shift, 0)) % std::size(buckets)];
    cpu::Add(bucket.calls, 1);
    cpu::Add(bucket.ticks, ticks);
    // This replaces what the calls nested in this one have added, so recursion counts once.
    durations->elapsed = std::max(durations->elapsed, frame.elapsed_before + ticks);
    if (ticks > durations->longest) [[unlikely]] {
      durations->longest = ticks;
    }
    if (length >= timeline::shortest_call_ticks) [[unlikely]] {
      AddToTimeline(frame, caller, length);
    }
  }

  // For a thread that ends inside the calls from `top` down, as by pthread_exit.
  void EndUnfinished(const Frame* top);

  // For any thread: these report the calls that `thread` is inside, and those that have ended.
  void ReportPresent(const Thread& thread, const Frame* top) const;
  void ReportEnded(const Thread& thread);

  void ForgetInterrupted();

  // Moves the calls that have ended since the last time into `totals`, or drops them if it is null.
  void Collect(CallTotals* totals, const char* thread);

 private:
  [[gnu::always_inline]] int64_t WithoutHooks(int64_t length, const Frame& frame) const {
    const auto hooks = static_cast<int64_t>((overhead_ - frame.overhead_before) >> kCostBits);
    return std::max<int64_t>(length - hooks, 0);
  }

  timeline::Call CallOf(const Frame& frame, const Frame& caller, int64_t length) const;
  void AddToTimeline(const Frame& frame, const Frame& caller, int64_t length);
  void Queue(const timeline::Call& call);
  template <typename Visitor>
  void ForEachUnfinished(const Frame* top, Visitor visit) const;

  static bool AddRow(Durations& durations, int row);
  static void NoteUntimed();

  static constinit Cost cost_;

  uint64_t overhead_ = 0;  // All time in the hooks so far, in the unit of a Cost.
  std::atomic<timeline::CallQueue*> queue_ = nullptr;
  std::atomic<Durations*> newest_ = nullptr;
  PointerSet<Durations> by_function_;
};

}  // namespace tally
