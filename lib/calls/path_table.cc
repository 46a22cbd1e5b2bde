#include "lib/calls/path_table.h"

#include <algorithm>

namespace tally {

// A path without recursion. Shared by all threads, since a fiber takes its path to another.
struct PathTable::Path {
  uint64_t hash;
  uintptr_t function;
  const Path* caller;
};

namespace {

using Path = PathTable::Path;

// Over all threads. With their totals, so many take about 200 MB.
constexpr size_t kMostCounters = 1'000'000;

struct Total {
  const Path* path;
  const char* thread;
  uint64_t calls;
};

constinit PointerSet<const Path> paths;
constinit size_t counters_in_all_threads = 0;
constinit std::atomic<bool> over_limit = false;
constinit Region region;
constinit PointerSet<Total> totals;

const Path* FindPath(uint64_t hash) {
  return paths.Find(hash >> 32 | hash << 32, [&](const Path& known) { return known.hash == hash; });
}

// The path on which a call of `function` from `caller` is counted, or null if there is no memory.
const Path* FindOrAddPath(uint64_t hash, const Path* caller, uintptr_t function) {
  for (const Path* outer = caller; outer != nullptr; outer = outer->caller) {
    if (outer->function == function) return outer;
  }
  if (const Path* known = FindPath(hash)) return known;
  const Path* path = NewForever<Path>(hash, function, caller);
  return paths.Insert(hash >> 32 | hash << 32, path) ? path : nullptr;
}

void AddTotal(const Path* path, const char* thread, uint64_t calls) {
  const uint64_t hash = HashWord(path->hash + reinterpret_cast<uintptr_t>(thread));
  Total* total = totals.Find(
      hash, [&](const Total& known) { return known.path == path && known.thread == thread; });
  if (total == nullptr) {
    total = totals.size() < kMostCounters ? region.New<Total>(path, thread, uint64_t{0}) : nullptr;
    if (!totals.Insert(hash, total)) {
      over_limit = true;
      return;
    }
  }
  total->calls += calls;
}

}  // namespace

constinit PathTable::Index PathTable::empty_index_ = {};

uint64_t PathTable::CountNew(uint64_t caller, uintptr_t function) {
  if (over_limit.load(std::memory_order_relaxed)) return 0;
  const KeepErrno keep_errno;
  const StateGuard guard;
  const uint64_t hash = Extend(caller, function);
  const Path* path = FindOrAddPath(hash, FindPath(caller), function);
  const bool fits =
      path != nullptr && ++counters_in_all_threads <= kMostCounters && MakeRoomInIndex();
  Counter* counter = fits ? counters_.Add().first : nullptr;
  if (counter == nullptr) {
    over_limit = true;
    return 0;
  }
  // If a signal handler has just added the same path, both counters are summed.
  Counter*& slot = index_->SlotFor(hash);
  *counter = {hash, path->hash, 1, slot};
  slot = counter;
  return path->hash;
}

bool PathTable::MakeRoomInIndex() {
  if (counters_.size() * 4 < index_->mask) return true;
  const size_t slots = std::max<size_t>(2 * (index_->mask + 1), 128);
  auto* larger = static_cast<Index*>(AllocateForever(sizeof(Index) + slots * sizeof(void*), 64));
  if (larger == nullptr) return false;
  larger->mask = slots - 1;
  counters_.ForEach([&](Counter& counter, uint64_t) {
    counter.next = std::exchange(larger->SlotFor(counter.path), &counter);
  });
  index_ = larger;
  return true;
}

void PathTable::Drain(const char* thread, const StateGuard& guard) {
  counters_.ForEach([&](const Counter& counter, uint64_t& drained) {
    const uint64_t calls = TakeNew(counter.count, drained);
    if (calls != 0 && thread != nullptr) AddToTotals(counter.folded, thread, calls, guard);
  });
}

void PathTable::AddToTotals(uint64_t path, const char* thread, uint64_t calls, const StateGuard&) {
  if (!over_limit) AddTotal(FindPath(path), thread, calls);
}

bool PathTable::HasTotals() { return !over_limit; }

void PathTable::ClearTotals(const StateGuard&) {
  totals.Clear();
  region.Clear();
}

void PathTable::WriteTotals(ProtoWriter& writer, const StateGuard&) {
  if (over_limit) {
    return writer.AddLost(kMostCounters,
                          "or more call paths, which is the limit: only edges are kept");
  }
  MappedVector<uintptr_t> stack;
  totals.ForEach([&](const Total& total) {
    stack.Clear();
    for (const Path* path = total.path; path != nullptr; path = path->caller) {
      stack.Push(path->function);
    }
    writer.Add(PathSample{stack, total.thread, total.calls});
  });
}

}  // namespace tally
