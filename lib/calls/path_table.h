#pragma once

#include <atomic>
#include <cstdint>

#include "lib/base/cpu.h"
#include "lib/base/threads.h"
#include "lib/calls/counter_list.h"
#include "lib/format/proto_writer.h"

namespace tally {

// One thread's calls by whole call path. Its rules on threads and signals are CallTable's.
//
// A path is known by a 64-bit hash, which each frame computes from its caller's. In a tree each
// lookup would have to wait for the one before; here only a recursive call does.
class PathTable {
 public:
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

  // Moves the calls made since the last time into the totals, or drops them if `thread` is null.
  void Drain(const char* thread, const StateGuard&);

  // The totals of all threads. Past the limit on paths there are none, and WriteTotals says so.
  static void AddToTotals(uint64_t path, const char* thread, uint64_t calls, const StateGuard&);
  static bool HasTotals();
  static void ClearTotals(const StateGuard&);
  static void WriteTotals(ProtoWriter& writer, const StateGuard&);

  struct Path;

 private:
  struct alignas(32) Counter {
    uint64_t path;
    uint64_t folded;  // The path without its recursion.
    uint64_t count;
    Counter* next;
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
  CounterList<Counter, uint64_t> counters_;  // With what each held when it was last drained.
};

}  // namespace tally
