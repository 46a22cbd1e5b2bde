#include "lib/calls/path_table.h"

#include <algorithm>

#include "lib/base/system.h"
#include "lib/calls/call_totals.h"

namespace tally {
namespace {

using Guard = SignalSafeLock::Guard;

constinit std::atomic<bool> over_limit = false;

constinit SignalSafeLock lock;
constinit PointerSet<const CallPath> paths;
constinit size_t counters_in_all_threads = 0;

// Its low bits are poorly mixed.
uint64_t Swapped(uint64_t hash) { return hash >> 32 | hash << 32; }

const CallPath* FindPath(uint64_t hash, const Guard&) {
  return paths.Find(Swapped(hash), [&](const CallPath& known) { return known.hash == hash; });
}

// The path on which a call of `function` from `caller` is counted, or null if there is no memory.
const CallPath* FindOrAddPath(uint64_t hash, const CallPath* caller, uintptr_t function,
                              const Guard& guard) {
  for (const CallPath* outer = caller; outer != nullptr; outer = outer->caller) {
    if (outer->function == function) return outer;
  }
  if (const CallPath* known = FindPath(hash, guard)) return known;
  const CallPath* path = NewForever<CallPath>(hash, function, caller);
  return paths.Insert(Swapped(hash), path) ? path : nullptr;
}

}  // namespace

constinit PathTable::Index PathTable::empty_index_ = {};

const CallPath* PathTable::Find(uint64_t path) { return FindPath(path, Guard(lock)); }

void PathTable::Collect(CallTotals* totals, const char* thread) {
  counters_.ForEach([&](const Counter& counter, Info& info) {
    const uint64_t calls = TakeNew(counter.count, info.collected);
    if (calls != 0 && totals != nullptr) totals->AddCalls(*info.folded, thread, calls);
  });
}

bool PathTable::IsOverLimit() { return over_limit.load(std::memory_order_relaxed); }
void PathTable::NoteOverLimit() { over_limit = true; }

// If a signal handler has just added the same path, both counters are summed.
uint64_t PathTable::CountNew(uint64_t caller, uintptr_t function) {
  if (IsOverLimit()) return 0;
  const KeepErrno keep_errno;
  const Guard guard(lock);
  const uint64_t hash = Extend(caller, function);
  const CallPath* path = FindOrAddPath(hash, FindPath(caller, guard), function, guard);
  const bool fits = path != nullptr && ++counters_in_all_threads <= kMostPaths && MakeRoomInIndex();
  const auto make = [&](Info&) { return Counter{hash, path->hash, 1, index_->SlotFor(hash)}; };
  Counter* counter = fits ? counters_.Add({path, 0}, make) : nullptr;
  if (counter == nullptr) {
    NoteOverLimit();
    return 0;
  }
  ++size_;
  index_->SlotFor(hash) = counter;
  return path->hash;
}

bool PathTable::MakeRoomInIndex() {
  if (size_ * 4 < index_->mask) return true;
  const size_t slots = std::max<size_t>(2 * (index_->mask + 1), 128);
  auto* larger = static_cast<Index*>(AllocateForever(sizeof(Index) + slots * sizeof(void*), 64));
  if (larger == nullptr) return false;
  larger->mask = slots - 1;
  counters_.ForEach([&](Counter& counter, const Info&) {
    counter.next = std::exchange(larger->SlotFor(counter.path), &counter);
  });
  index_ = larger;
  return true;
}

}  // namespace tally
