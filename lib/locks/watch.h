// What the wrappers of the lock functions report. Thread-safe; all of it keeps errno.
//
// A waiter takes its own stack before it blocks. While a lock has waiters, their time builds up in
// the lock's queue, and whoever releases the lock is charged with it. A lock that is free costs a
// few loads, and stores to the thread's own memory.
#pragma once

#include "lib/base/lock.h"
#include "lib/base/pointer_set.h"
#include "lib/base/relaxed.h"
#include "lib/locks/records.h"

namespace tally::locks {

inline constinit Relaxed<bool> are_watched;

// The code that has called a lock function.
struct Caller {
  uintptr_t return_address;
  uintptr_t sp;
};

// The first lock to be taken with each hash, and where. Nothing is ever replaced.
struct Origin {
  std::atomic<Key> key = 0;
  std::atomic<Record*> record = nullptr;
};
inline constinit Origin origins[1 << 14];

// Of one lock at a time. Another with the same hash goes without holders meanwhile.
struct alignas(64) Queue {
  Relaxed<Key> watched;  // 0 unless there are waiters, or time is owed.

  Mutex mutex;
  Key key = 0;
  int64_t waiters = 0;
  int64_t counted_until = 0;
  int64_t owed_ns = 0;
  Record* last_holder = nullptr;
  Relaxed<int64_t> last_holder_time;
};
inline constinit Queue queues[1 << 10];

// Where the thread took the locks that it holds, unless they have the same hash.
struct Hold {
  Key key;
  Caller caller;
};
inline constinit thread_local Hold holds[8] = {};

template <typename Slot, size_t kSize>
Slot& SlotOf(Slot (&slots)[kSize], Key key) {
  return slots[HashWord(key) % kSize];
}

void NoteOrigin(Key key, Caller caller);
void ChargeHolder(Key key, Caller caller);

inline void OnAcquired(Key key, Caller caller) {
  SlotOf(holds, key) = {key, caller};
  if (SlotOf(origins, key).key.load(std::memory_order_relaxed) == 0) [[unlikely]] {
    NoteOrigin(key, caller);
  }
}

inline void BeforeRelease(Key key, Caller caller) {
  if (SlotOf(queues, key).watched == key) [[unlikely]] {
    ChargeHolder(key, caller);
  }
}

// From a failed attempt to take a lock, until the call that blocks has returned.
class Wait {
 public:
  Wait(Key key, Caller caller);
  void End(int error);

 private:
  const Key key_;
  Record* record_ = nullptr;
  bool is_queued_ = false;
};

// Brings the records of those who are waiting now up to date. Async-signal-safe.
void ChargeWaitsSoFar();
void AddPresentWaitsToTimeline();

void ForgetWaitsAfterFork();

// Waits for which there was no memory.
uint64_t UnrecordedWaits();

}  // namespace tally::locks
