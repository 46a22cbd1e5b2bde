#include "lib/calls/timing.h"

#include "lib/base/pointer_set.h"
#include "lib/calls/counter_list.h"
#include "lib/calls/totals.h"

namespace tally {
namespace {

// Every thread's, and the totals, by function and owner.
constinit PointerSet<Durations> of_threads;
constinit PointerSet<Durations> of_profile;
constinit Region region;

// One reading of both clocks, from which the rate of the counter follows.
constinit uint64_t first_ticks = 0;
constinit int64_t first_nanoseconds = 0;

uint64_t HashOf(uintptr_t function, const void* owner) {
  return HashWord(HashWord(function) + reinterpret_cast<uintptr_t>(owner));
}

template <typename Make>
Durations* FindOrAdd(PointerSet<Durations>& set, uintptr_t function, const void* owner, Make make) {
  Durations* durations = set.Find(HashOf(function, owner), [&](const Durations& known) {
    return known.function == function && known.owner == owner;
  });
  if (durations != nullptr) return durations;
  durations = make();
  if (durations == nullptr) return nullptr;
  durations->function = function;
  durations->owner = owner;
  return set.Insert(HashOf(function, owner), durations) ? durations : nullptr;
}

void DrainInto(Durations* total, Durations& own) {
  const uint64_t elapsed = TakeNew(own.elapsed, own.drained_elapsed);
  const uint64_t longest = __atomic_exchange_n(&own.longest, 0, __ATOMIC_RELAXED);
  if (total != nullptr) {
    total->elapsed += elapsed;
    total->longest = std::max(total->longest, longest);
  }
  for (size_t row = 0; row < std::size(own.rows); ++row) {
    if (own.rows[row] == nullptr) continue;
    if (total != nullptr && total->rows[row] == nullptr)
      total->rows[row] = region.New<Durations::Row>();
    for (size_t at = 0; at < std::size(own.rows[row]->buckets); ++at) {
      Durations::Bucket& bucket = own.rows[row]->buckets[at];
      const uint64_t calls = TakeNew(bucket.calls, bucket.drained_calls);
      const uint64_t ticks = TakeNew(bucket.ticks, bucket.drained_ticks);
      if (total == nullptr || total->rows[row] == nullptr) continue;
      total->rows[row]->buckets[at].calls += calls;
      total->rows[row]->buckets[at].ticks += ticks;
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

Durations* ThreadTiming::For(uintptr_t function, const StateGuard&) {
  return FindOrAdd(of_threads, function, this, [&] {
    auto* durations = NewForever<Durations>();
    if (durations != nullptr) durations->older = std::exchange(newest_, durations);
    return durations;
  });
}

void ThreadTiming::Drain(const char* thread, const StateGuard&) {
  for (Durations* own = newest_; own != nullptr; own = own->older) {
    const auto make = [] { return region.New<Durations>(); };
    DrainInto(thread != nullptr ? FindOrAdd(of_profile, own->function, thread, make) : nullptr,
              *own);
  }
}

void ThreadTiming::ClearTotals(const StateGuard&) {
  of_profile.Clear();
  region.Clear();
}

void ThreadTiming::WriteTotals(ProtoWriter& writer, const StateGuard&) {
  const double tick_ns = static_cast<double>(Nanoseconds(CLOCK_MONOTONIC) - first_nanoseconds) /
                         static_cast<double>(cpu::Ticks() - first_ticks);
  const auto ns = [&](uint64_t ticks) { return static_cast<uint64_t>(ticks * tick_ns); };
  of_profile.ForEach([&](const Durations& total) {
    uint64_t elapsed = total.elapsed;
    uint64_t longest = total.longest;
    for (const Durations::Row* row : total.rows) {
      if (row == nullptr) continue;
      for (const Durations::Bucket& bucket : row->buckets) {
        if (bucket.calls == 0) continue;
        writer.Add(TimedSample{total.function, static_cast<const char*>(total.owner), bucket.calls,
                               ns(bucket.ticks), ns(std::exchange(elapsed, 0)),
                               ns(std::exchange(longest, 0))});
      }
    }
  });
}

bool ThreadTiming::AddRow(Durations& durations, int row) {
  const KeepErrno keep_errno;
  Durations::Row* none = nullptr;  // A signal handler may add it first.
  __atomic_compare_exchange_n(&durations.rows[row], &none, NewForever<Durations::Row>(), false,
                              __ATOMIC_RELEASE, __ATOMIC_RELAXED);
  return durations.rows[row] != nullptr;
}

void ThreadTiming::NoteUntimed() { totals::AddLost(totals::kUntimed); }

}  // namespace tally
