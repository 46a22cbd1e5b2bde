#include "lib/heap/ledger.h"

#include <sched.h>

#include <utility>

#include "lib/base/libc.h"
#include "lib/base/lock.h"
#include "lib/base/relaxed.h"
#include "lib/base/system.h"

namespace tally::heap::ledger {
namespace {

constexpr size_t kStripes = 16;

// The share of the peak that the stripes may keep unreported, and by which a new peak must beat it.
constexpr int64_t kPeakResolution = 1024;

// A stripe's holder may be stuck in a signal handler that waits for us.
constexpr int64_t kPatience = kNanosecondsPerSecond;

struct Entry {
  Counts now;
  Counts at_peak;  // Valid if `peak_number` is the current one; otherwise `now` is.
  uint64_t peak_number;
};

struct alignas(64) Stripe {
  Mutex mutex;
  Totals unreported;
  int64_t credit = 0;  // The bytes that may pass before it has to report.
  ByStack<Entry> entries;
};

constinit Stripe stripes[kStripes];
constinit std::atomic<size_t> threads_seen = 0;
constinit thread_local Stripe* own_stripe = nullptr;

// True while this thread holds a stripe. A signal handler that comes then goes on without a lock.
constinit thread_local bool inside = false;

// The process in which this thread is calling fork, or 0.
constinit thread_local pid_t forked_from = 0;

// These change only while all stripes are held.
constinit Relaxed<void (*)()> ring_alarm;  // Null while the ledger is closed.
constinit Relaxed<uint64_t> peak_number;
constinit Relaxed<int64_t> peak;

constinit struct { Relaxed<int64_t> allocated, freed, in_use, time; } alarms;

struct alignas(64) SharedTotals {
  std::atomic<int64_t> allocated = 0;
  std::atomic<int64_t> freed = 0;
};
constinit SharedTotals reported;

// Another library's fork handler may allocate in the child before ours has run.
void FreeInheritedLocks() {
  if (forked_from == 0 || forked_from == getpid()) return;
  forked_from = 0;
  for (Stripe& stripe : stripes) new (&stripe.mutex) Mutex;
}

bool Enter() {
  if (IsSingleThreaded() || inside) return false;
  inside = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return true;
}

void Leave() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  inside = false;
}

class OneStripe {
 public:
  explicit OneStripe(Stripe& stripe) : mutex_(Enter() ? &stripe.mutex : nullptr) {
    if (mutex_ == nullptr || mutex_->try_lock()) return;
    FreeInheritedLocks();
    mutex_->lock();
  }
  OneStripe(const OneStripe&) = delete;
  ~OneStripe() {
    if (mutex_ == nullptr) return;
    mutex_->unlock();
    Leave();
  }

 private:
  Mutex* mutex_;
};

class AllStripes {
 public:
  AllStripes() : entered_(Enter()) {
    for (size_t index = 0; entered_ && index < kStripes; ++index) {
      held_[index] = stripes[index].mutex.try_lock() || WaitFor(stripes[index].mutex);
    }
  }
  AllStripes(const AllStripes&) = delete;
  ~AllStripes() {
    for (size_t index = 0; index < kStripes; ++index) {
      if (held_[index]) stripes[index].mutex.unlock();
    }
    if (entered_) Leave();
  }

 private:
  static bool WaitFor(Mutex& mutex) {
    FreeInheritedLocks();
    const int64_t deadline = Nanoseconds(CLOCK_MONOTONIC) + kPatience;
    while (!mutex.try_lock()) {
      if (Nanoseconds(CLOCK_MONOTONIC) > deadline) return false;
      sched_yield();
    }
    return true;
  }

  const KeepErrno keep_errno_;
  const bool entered_;
  bool held_[kStripes] = {};
};

Totals ReportStripe(Stripe& stripe) {
  const Totals own = std::exchange(stripe.unreported, {});
  const int64_t allocated = reported.allocated += own.allocated;
  return {allocated, reported.freed += own.freed};
}

Totals ReportAll(const AllStripes&) {
  Totals totals;
  for (Stripe& stripe : stripes) totals = ReportStripe(stripe);
  if (totals.in_use() > peak) {
    peak = totals.in_use();
    peak_number += 1;
  }
  return totals;
}

int64_t BytesToAlarm(const Totals& totals) {
  return std::min({alarms.allocated - totals.allocated, alarms.freed - totals.freed,
                   alarms.in_use - std::max<int64_t>(totals.in_use(), 0)});
}

[[gnu::noinline]] void Review(Stripe& stripe) {
  Totals totals;
  {
    const OneStripe guard(stripe);
    totals = ReportStripe(stripe);
    const auto sharers = static_cast<int64_t>(std::min(threads_seen.load(), kStripes));
    stripe.credit = std::min(peak / kPeakResolution, BytesToAlarm(totals)) / sharers;
  }
  if (totals.in_use() > peak + peak / kPeakResolution) totals = UpdateTotals();
  void (*const ring)() = ring_alarm;
  if (ring != nullptr &&
      (BytesToAlarm(totals) <= 0 || Nanoseconds(CLOCK_MONOTONIC_COARSE) >= alarms.time)) {
    ring();
  }
}

template <typename Function>
[[gnu::always_inline]] inline bool Post(StackId stack, int64_t bytes, Function change) {
  if (own_stripe == nullptr) [[unlikely]] {
    own_stripe = &stripes[threads_seen++ % kStripes];
  }
  Stripe& stripe = *own_stripe;
  bool has_credit;
  {
    const OneStripe guard(stripe);
    Entry* entry = stripe.entries.Make(stack);
    if (entry == nullptr) [[unlikely]] {
      return false;
    }
    if (entry->peak_number != peak_number) {
      entry->at_peak = entry->now;
      entry->peak_number = peak_number;
    }
    change(entry->now, stripe.unreported);
    stripe.credit -= bytes;
    has_credit = stripe.credit > 0;
  }
  if (!has_credit || (alarms.time != kNever && Nanoseconds(CLOCK_MONOTONIC_COARSE) >= alarms.time))
      [[unlikely]] {
    Review(stripe);
  }
  return true;
}

}  // namespace

void Open(void (*ring)()) {
  const AllStripes guard;
  for (Stripe& stripe : stripes) {
    stripe.unreported = {};
    stripe.credit = 0;
    for (StackId id = 0; id < EndOfStackIds(); ++id) {
      Entry* entry = stripe.entries.Find(id);
      if (entry != nullptr && entry->peak_number != 0) *entry = {};
    }
  }
  reported.allocated = 0;
  reported.freed = 0;
  peak = 0;
  peak_number += 1;
  ring_alarm = ring;
}

void Close() { ring_alarm = nullptr; }
bool IsOpen() { return ring_alarm != nullptr; }

void SetAlarms(const Alarms& wanted) {
  alarms.allocated = wanted.allocated;
  alarms.freed = wanted.freed;
  alarms.in_use = wanted.in_use;
  alarms.time = wanted.time;
}

bool Add(StackId stack, size_t size) {
  const auto bytes = static_cast<int64_t>(size);
  return Post(stack, bytes, [&](Counts& counts, Totals& totals) {
    counts += {1, bytes, 1, bytes};
    totals.allocated += bytes;
  });
}

bool Remove(StackId stack, size_t size) {
  const auto bytes = static_cast<int64_t>(size);
  return Post(stack, bytes, [&](Counts& counts, Totals& totals) {
    counts += {-1, -bytes, 0, 0};
    totals.freed += bytes;
  });
}

Totals UpdateTotals() { return ReportAll(AllStripes()); }

uint64_t PeakNumber() { return peak_number; }

void Read(Moment moment, MappedVector<Row>& rows) {
  const AllStripes guard;
  for (StackId id = 0, end = EndOfStackIds(); id < end; ++id) {
    Counts sum;
    for (const Stripe& stripe : stripes) {
      const Entry* entry = stripe.entries.Find(id);
      if (entry == nullptr) continue;
      const bool has_moved_on = moment == Moment::kPeak && entry->peak_number == peak_number;
      sum += has_moved_on ? entry->at_peak : entry->now;
    }
    if (sum.allocated_objects != 0) rows.Push({id, sum});
  }
}

void BeforeFork() { forked_from = getpid(); }
void AfterForkInParent() { forked_from = 0; }

void AfterForkInChild() {
  FreeInheritedLocks();
  peak = -1;
  if (IsOpen()) UpdateTotals();
}

}  // namespace tally::heap::ledger
