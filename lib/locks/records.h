// What each stack has had to do with each lock, since the process began. Lock-free and
// async-signal-safe. Records are never freed.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

namespace tally::locks {

// The complement of a lock's address, so that it is no pointer to a leak check.
using Key = uintptr_t;
inline Key KeyOf(const void* lock) { return ~reinterpret_cast<uintptr_t>(lock); }

enum class Role : uint8_t { kWaiter, kHolder, kOrigin };

struct Record {
  std::span<const uintptr_t> stack() const {
    return {reinterpret_cast<const uintptr_t*>(this + 1), depth};
  }

  uint64_t hash;
  std::atomic<Record*> children[2];
  Record* next;
  Key key;
  const char* thread;
  Role role;
  uint32_t depth;

  std::atomic<int64_t> count;  // A waiter's waits. An origin has 1 once its lock is contended.
  std::atomic<int64_t> nanoseconds;

  // When the running profile began. Under the recording's lock.
  int64_t count_before;
  int64_t nanoseconds_before;
};

// The stack has stable return addresses, and the name lasts. Past a limit, further locks share the
// address 0. Null if there is no memory.
Record* FindOrAddRecord(Key key, Role role, std::span<const uintptr_t> stack, const char* thread);

// The start of the list of all.
Record* FirstRecord();

}  // namespace tally::locks
