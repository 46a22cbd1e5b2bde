#include "lib/heap/ledger.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "lib/format/size_ranges.h"
#include "lib/heap/stripes.h"

namespace tally::heap::ledger {
namespace {

// The share of the peak that the stripes may keep unreported, and by which a new peak must beat it.
// A lone thread follows the peak by itself, exactly, and reports only for the history's sake.
constexpr int64_t kPeakResolution = 1024;
constexpr int64_t kLoneResolution = 128;

// A heap of steady size may still change hands between stacks.
constexpr int64_t kLeastCredit = 256 << 10;

// A snapshot waits for so many times the CPU time that the last one took.
constexpr int64_t kPausePerSnapshot = 50;

constinit Relaxed<void (*)()> ring_alarm;
constinit struct { Relaxed<int64_t> allocated, freed, in_use, time; } alarms;

// These change only while all stripes in use are held.
constinit Relaxed<uint64_t> peak_number;
constinit Relaxed<int64_t> peak;
constinit Relaxed<int64_t> start_time;
constinit Relaxed<int64_t> next_snapshot_time;
constinit History history;

// As of the latest review. Times are from `start_time`.
constinit struct alignas(64) {
  std::atomic<int64_t> allocated = 0;
  std::atomic<int64_t> freed = 0;
  Relaxed<int64_t> time;
  Relaxed<int64_t> highest;  // Since the last snapshot.
  Relaxed<uint64_t> peak_number;
  Relaxed<int64_t> peak_time;
} reported;

// A program may replace clock_gettime with a function that allocates.
constinit thread_local volatile bool is_reviewing = false;

int64_t Now() { return Nanoseconds(CLOCK_MONOTONIC) - start_time; }
bool IsTimeUp() {
  return alarms.time != kNever && Nanoseconds(CLOCK_MONOTONIC_COARSE) >= alarms.time;
}

Totals Report(Stripe& stripe) {
  const Totals own = std::exchange(stripe.unreported, {});
  const int64_t allocated = reported.allocated += own.allocated;
  return {allocated, reported.freed += own.freed};
}

void RaisePeak(int64_t in_use) {
  if (in_use <= peak) return;
  peak = in_use;
  peak_number += 1;
}

Totals ReportAll(const Stripes::HoldAll&) {
  Totals totals;
  for (Stripe& stripe : Stripes::InUse()) totals = Report(stripe);
  RaisePeak(totals.in_use());
  return totals;
}

void DateNewPeak(int64_t time) {
  if (reported.peak_number == peak_number) return;
  reported.peak_number = uint64_t{peak_number};
  reported.peak_time = time;
  reported.highest = int64_t{peak};
}

const Counts& CountsAt(Moment moment, const Entry& entry) {
  return moment == Moment::kPeak && entry.peak_number == peak_number ? entry.at_peak : entry.now;
}

Snapshot TakeSnapshot(Moment moment, int64_t time, const Stripes::HoldAll&) {
  Snapshot snapshot = {time};
  const std::span stripes = Stripes::InUse();
  for (StackId id = 0, end = EndOfStackIds(); id < end; ++id) {
    int64_t bytes = 0;
    for (const Stripe& stripe : stripes) {
      stripe.ForEachEntry(id, [&](const Entry& entry) { bytes += CountsAt(moment, entry).bytes; });
    }
    snapshot.Add({id, bytes});
  }
  snapshot.highest = std::max<int64_t>(snapshot.bytes, reported.highest);
  return snapshot;
}

// The heap has hardly changed since the last review, however long ago that was. So a slot's
// snapshot is taken afterwards, just before the first change of a later one.
[[gnu::noinline]] void ExtendHistory(int64_t now) {
  const auto is_due = [&] {
    return now >= next_snapshot_time && now > reported.time &&
           !history.ShareSlot(reported.time, now);
  };
  if (!is_due()) return;
  const int64_t cpu_before = Nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  {
    const Stripes::HoldAll guard;
    if (!is_due()) return;
    history.Add(TakeSnapshot(Moment::kNow, reported.time, guard));
    reported.highest = 0;
    reported.time = now;
  }
  next_snapshot_time =
      now + kPausePerSnapshot * (Nanoseconds(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
}

void StartHistory(int64_t clock, const Stripes::HoldAll&) {
  history.Clear();
  start_time = clock;
  for (auto* each : {&next_snapshot_time, &reported.time, &reported.highest, &reported.peak_time}) {
    *each = 0;
  }
}

[[gnu::noinline]] Entry* FindOrAddEntry(Stripe& stripe, StackId stack, int size_range) {
  std::atomic<Entry*>* link = stripe.entries.Make(stack);
  if (link == nullptr) return nullptr;
  for (; Entry* entry = link->load(std::memory_order_relaxed); link = &entry->next) {
    if (entry->size_range == size_range) return entry;
  }
  auto* entry = static_cast<Entry*>(stack_arena.Allocate(sizeof(Entry), alignof(Entry)));
  if (entry == nullptr) return nullptr;
  entry->size_range = size_range;
  *link = entry;
  return entry;
}

// The stripe is held.
[[gnu::always_inline]] inline bool Apply(Stripe& stripe, StackId stack, size_t size,
                                         const Counts& change) {
  const int size_range = SizeRangeOf(size);
  const auto* first = stripe.entries.Find(stack);
  Entry* entry = first != nullptr ? first->load(std::memory_order_relaxed) : nullptr;
  if (entry == nullptr || entry->size_range != size_range) [[unlikely]] {
    entry = FindOrAddEntry(stripe, stack, size_range);
    if (entry == nullptr) return false;
  }
  if (entry->peak_number != peak_number) {
    entry->at_peak = entry->now;
    entry->peak_number = peak_number;
  }
  entry->now += change;
  stripe.unreported.allocated += change.allocated_bytes;
  stripe.unreported.freed += change.allocated_bytes - change.bytes;
  if (change.allocated_objects != 0 && Stripes::InUse().size() == 1) {
    RaisePeak(reported.allocated.load(std::memory_order_relaxed) -
              reported.freed.load(std::memory_order_relaxed) + stripe.unreported.in_use());
  }
  return true;
}

int64_t BytesToAlarm(const Totals& totals) {
  return std::min({alarms.allocated - totals.allocated, alarms.freed - totals.freed,
                   alarms.in_use - std::max<int64_t>(totals.in_use(), 0)});
}

// Applies a change, and settles with the process's totals.
[[gnu::noinline]] bool Review(Stripe& stripe, StackId stack, size_t size, Counts change) {
  const bool is_nested = is_reviewing;
  is_reviewing = true;
  const int64_t now = is_nested ? int64_t{reported.time} : Now();
  DateNewPeak(reported.time);
  ExtendHistory(now);
  Totals totals;
  bool applied;
  {
    const Stripes::HoldOne guard(stripe);
    applied = Apply(stripe, stack, size, change);
    totals = Report(stripe);
    const int64_t sharers = std::ssize(Stripes::InUse());
    stripe.leeway = peak / (sharers == 1 ? kLoneResolution : kPeakResolution * sharers);
    stripe.credit = std::min(std::max(peak / 16, kLeastCredit), BytesToAlarm(totals)) / sharers;
  }
  if (totals.in_use() > peak + peak / kPeakResolution) totals = UpdateTotals();
  DateNewPeak(now);
  if (now > reported.time) reported.time = now;
  if (totals.in_use() > reported.highest) reported.highest = totals.in_use();
  const bool rings = !is_nested && (BytesToAlarm(totals) <= 0 || IsTimeUp());
  is_reviewing = is_nested;
  if (rings && IsOpen()) ring_alarm();
  return applied;
}

[[gnu::always_inline]] inline bool Post(StackId stack, size_t size, const Counts& change) {
  Stripe& stripe = Stripes::Own();
  if (alarms.time == kNever || (!is_reviewing && !IsTimeUp())) [[likely]] {
    const Stripes::HoldOne guard(stripe);
    stripe.credit -= std::abs(change.bytes);
    if (stripe.credit > 0 && std::abs(stripe.unreported.in_use() + change.bytes) < stripe.leeway)
        [[likely]] {
      return Apply(stripe, stack, size, change);
    }
  }
  return Review(stripe, stack, size, change);
}

// Appends a row for each range of sizes that the stack has allocated.
void ReadStack(Moment moment, StackId id, MappedVector<Row>& rows) {
  const size_t first = rows.size();
  for (const Stripe& stripe : Stripes::InUse()) {
    stripe.ForEachEntry(id, [&](const Entry& entry) {
      Row* row =
          std::ranges::find(rows.begin() + first, rows.end(), entry.size_range, &Row::size_range);
      if (row != rows.end()) return row->counts += CountsAt(moment, entry);
      rows.Push({id, CountsAt(moment, entry), entry.size_range});
    });
  }
  for (size_t index = rows.size(); index-- > first;) {
    if (rows[index].counts.allocated_objects != 0) continue;
    rows[index] = rows.back();
    rows.Pop();
  }
}

}  // namespace

void Open(void (*ring)()) {
  const int64_t clock = Nanoseconds(CLOCK_MONOTONIC);
  const Stripes::HoldAll guard;
  for (Stripe& stripe : Stripes::InUse()) {
    stripe.unreported = {};
    stripe.credit = 0;
    for (StackId id = 0; id < EndOfStackIds(); ++id) {
      stripe.ForEachEntry(id, [](Entry& entry) { entry.now = {}; });
    }
  }
  reported.allocated = 0;
  reported.freed = 0;
  peak = 0;
  peak_number += 1;
  StartHistory(clock, guard);
  ring_alarm = ring;
  is_open = true;
}

void Close() { is_open = false; }

void SetAlarms(const Alarms& wanted) {
  alarms.allocated = wanted.allocated;
  alarms.freed = wanted.freed;
  alarms.in_use = wanted.in_use;
  alarms.time = wanted.time;
}

bool Add(StackId stack, size_t size) {
  return Post(stack, size, Counts::Live(1, static_cast<int64_t>(size)));
}

bool Remove(StackId stack, size_t size, Life life) {
  return Post(stack, size,
              {.objects = -1,
               .bytes = -static_cast<int64_t>(size),
               .temporary_objects = life != Life::kLong,
               .immediate_objects = life == Life::kImmediate});
}

bool Cut(StackId stack, size_t size, size_t bytes, int more_pieces) {
  return Review(Stripes::Own(), stack, size, {more_pieces, -static_cast<int64_t>(bytes)});
}

Totals UpdateTotals() { return ReportAll(Stripes::HoldAll()); }

uint64_t PeakNumber() { return peak_number; }

void Read(Moment moment, Contents& contents) {
  const int64_t now = Now();
  const Stripes::HoldAll guard;
  for (StackId id = 0, end = EndOfStackIds(); id < end; ++id) ReadStack(moment, id, contents.rows);
  contents.has_sizes = contents.has_temporaries = true;
  if (moment == Moment::kPeak) return;

  DateNewPeak(reported.time);
  contents.peak = TakeSnapshot(Moment::kPeak, reported.peak_time, guard);
  contents.peak->highest = contents.peak->bytes;
  contents.history.Append(history.snapshots());
  Snapshot last = TakeSnapshot(Moment::kNow, reported.time, guard);
  contents.history.Push(last);
  last.time = std::max(last.time, now);
  last.highest = last.bytes;
  contents.history.Push(last);
}

void BeforeFork() { Stripes::NoteFork(getpid()); }
void AfterForkInParent() { Stripes::NoteFork(0); }

void AfterForkInChild() {
  Stripes::FreeInheritedLocks();
  if (!IsOpen()) return;
  const int64_t clock = Nanoseconds(CLOCK_MONOTONIC);
  const Stripes::HoldAll guard;
  peak = -1;
  ReportAll(guard);
  StartHistory(clock, guard);
}

}  // namespace tally::heap::ledger
