#pragma once

#include <atomic>
#include <cstdint>

#include "lib/base/cpu.h"
#include "lib/calls/counter_list.h"

namespace tally {

class CallTotals;

// A path without recursion. Shared by all threads, since a fiber takes its path to another.
struct CallPath {
  uint64_t hash;
  uintptr_t function;
  const CallPath* caller;
};

// One thread's calls by whole call path. Its rules on threads and signals are a CallTable's.
//
// A path is known by a 64-bit hash, which each frame computes from its caller's. In a tree each
// lookup would have to wait for the one before; here only a recursive call does.
class PathTable {
 public:
  // Over all threads. With their totals, so many take about 200 MB.
  static constexpr size_t kMostPaths = 1'000'000;

  // Counts a call of `function` (a stable address) from the path `caller`, which is 0 at a root.
  // Returns the path of the call.
  [[gnu::always_inline]] uint64_t Count(uint64_t caller, uintptr_t function) {
    const uint64_t path = Extend(caller, function);
    for (Counter* counter = index_->SlotFor(path); counter != nullptr; counter = counter->next) {
      if (counter->path != path) continue;
      cpu::Add(counter->count, 1);
      uint64_t folded = path;
      if (counter->folded != path) [[unlikely]] {
        folded = counter->folded;
        asm("" : "+r"(folded));  // A branch, since a conditional move would wait for the load.
      }
      return folded;
    }
    return CountNew(caller, function);
  }

  // The path of a call, unless it is recursive.
  static uint64_t Extend(uint64_t caller, uintptr_t function) {
    return ((caller << 23 | caller >> 41) ^ function) * 0x9e3779b97f4a7c15;
  }

  // Null if it has never been counted.
  static const CallPath* Find(uint64_t path);

  // Moves the calls made since the last time into `totals`, or drops them if it is null.
  void Collect(CallTotals* totals, const char* thread);

  // Past the limit, for good, profiles keep no paths.
  static bool IsOverLimit();
  static void NoteOverLimit();

 private:
  struct alignas(32) Counter {
    uint64_t path;
    uint64_t folded;  // The path without its recursion.
    uint64_t count;
    Counter* next;
  };
  struct Info {
    const CallPath* folded;
    uint64_t collected;
  };
  struct Index {
    [[gnu::always_inline]] Counter*& SlotFor(uint64_t path) { return slots[path >> 32 & mask]; }

    size_t mask;
    Counter* slots[1];  // mask + 1 of them.
  };

  uint64_t CountNew(uint64_t caller, uintptr_t function);
  bool MakeRoomInIndex();

  static constinit Index empty_index_;

  Index* index_ = &empty_index_;
  CounterList<Counter, Info> counters_;
  size_t size_ = 0;
};

}  // namespace tally
