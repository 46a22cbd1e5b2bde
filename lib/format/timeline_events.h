// The content of a timeline, as the writer takes it (doc/formats.md). Times are in nanoseconds from
// the start of the profile.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "lib/base/thread_state.h"

namespace tally {

// What had to be left out to keep it bounded. All are 0 in a short run.
struct TimelineDetail {
  int64_t shortest_call_ns = 0;  // Every call that lasted so long is there.
  int64_t shortest_wait_ns = 0;
  int64_t grain_ns = 0;  // A thread's samples of one state within so long may have become one.
};

// Lanes are numbered in the order in which they are given.
struct TimelineLane {
  int process;
  int thread;  // 0 if several have had the lane, one after the other.
  std::string_view name;
};

enum class EventKind : uint8_t { kCall, kSample, kLockWait };

struct TimelineEvent {
  EventKind kind;
  uint32_t lane;
  std::span<const uintptr_t> stack;  // As in a TimedSample, a TimeSample or a LockSample.
  int64_t start;
  int64_t end;
  bool is_unfinished = false;  // Then `end` is when it was last known to go on.
  std::string_view thread{};   // The name at that time, if it is not the lane's.

  // Of a call.
  int64_t took = 0;  // Without the time in the hooks, as in a TimedSample.
  std::optional<int64_t> caller_start{};

  // Of a sample.
  ThreadState state = ThreadState::kUnstated;
  uint64_t periods = 0;
  uint64_t wall_ns = 0;

  uintptr_t lock = 0;
};

}  // namespace tally
