#pragma once

#include <atomic>
#include <cstdint>

#include "lib/base/threads.h"
#include "lib/calls/counter_list.h"
#include "lib/calls/frame.h"
#include "lib/calls/totals.h"

namespace tally {

// What the enter hook knows without walking the stack.
struct CallKey {
  // Marks on `distance` that keep a counter off the fast path. With kUncached, the other bits are
  // 0 or the return address into the caller. A gate counts nothing; see ThreadCalls::FindCallback.
  static constexpr uintptr_t kUncached = uintptr_t{1} << 62;
  static constexpr uintptr_t kGate = uintptr_t{1} << 61;

  uintptr_t site;
  uintptr_t call_site;
  uintptr_t callee;
  uintptr_t caller;    // The callee of the top of the shadow stack.
  uintptr_t distance;  // From the callee's stack pointer up to that frame's.
};

// One thread's call counters.
//
// A key is added only after a stack walk has shown that the top of the shadow stack is the caller.
// So a hit proves it again: after longjmp, an exception or a switch of stacks, the distance
// differs.
//
// Invariants:
//  - Only the owning thread adds and increments counters, each in one step that its own signal
//    handlers cannot split. Other threads read them under the state lock.
//  - Counters never move, and no index is freed, so an interrupted Find can go on. At worst it
//    misses.
class CallTable {
 public:
  // What counting alone never reads, kept out of its cache lines.
  struct Ledger {
    Edge edge;
    Durations* durations;  // Of the callee, if calls are timed.
    uint64_t path;         // Of a shortcut: the path that its calls count for too.
    uint64_t drained;
    int32_t return_slot;  // Of a gate: how far below the top frame its return address lies.
    bool unloadable;
  };
  struct alignas(64) Counter {
    CallKey key;
    uint64_t count;
    Counter* next;
    Ledger* ledger;
  };

  [[gnu::always_inline]] Counter* Find(const CallKey& key) const {
    // The head of the chain is tested apart, so that the usual hit takes no jump.
    Counter* counter = SlotFor(key);
    if (counter == nullptr || Matches(counter->key, key)) return counter;
    do {
      counter = counter->next;
    } while (counter != nullptr && !Matches(counter->key, key));
    return counter;
  }

  // Null if there is no memory.
  Counter* FindOrAdd(const CallKey& key, bool adjacent, const StateGuard&);

  // Adds a counter under another key for the same edge as `original`, and for `path`.
  void AddShortcut(const CallKey& key, const Counter& original, uint64_t path, const StateGuard&);

  // Moves the calls made since the last time into the totals, or drops them if `thread` is null.
  void Drain(const char* thread, const StateGuard&);

  // A library is about to be unloaded, and another may take its addresses. Until the matching
  // EndUnloading, and once after it, a counter that involves any library that can be unloaded is
  // found only by FindOrAdd, which checks whose addresses they are.
  static void BeginUnloading(const StateGuard&);
  static void EndUnloading(const StateGuard&);
  static void ForgetUnloadingAfterFork();
  void HideUnloadable(const StateGuard&);

 private:
  // The callee stays out of the hash, since hiding a counter clears it. The mask is read first,
  // since a signal handler may make the index larger in between.
  [[gnu::always_inline]] Counter*& SlotFor(const CallKey& key) const {
    const uint64_t sum = key.site + 2 * key.call_site + key.caller + key.distance;
    const uintptr_t offset = sum * 0x61c88647 >> 21 & offset_mask_;
    std::atomic_signal_fence(std::memory_order_acquire);
    return *reinterpret_cast<Counter**>(offset + reinterpret_cast<uintptr_t>(slots_));
  }

  [[gnu::always_inline]] static bool Matches(const CallKey& a, const CallKey& b) {
    return __builtin_expect(a.site == b.site, 1) &&
           __builtin_expect(a.call_site == b.call_site, 1) &&
           __builtin_expect(a.callee == b.callee, 1) && __builtin_expect(a.caller == b.caller, 1) &&
           __builtin_expect(a.distance == b.distance, 1);
  }

  Counter* Add(const CallKey& key, const Ledger& ledger);
  bool MakeRoomInIndex();

  static constinit Counter* no_counter_;

  Counter** slots_ = &no_counter_;
  uintptr_t offset_mask_ = 0;  // In bytes.
  CounterList<Counter, Ledger> counters_;
};

}  // namespace tally
