// When things happened, from CPUPROFILE_TIMELINE. Times are in nanoseconds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/format/timeline_events.h"

namespace tally::pprof {

struct Lane {
  int process = 0;
  int thread = 0;  // 0 if several have had it.
  std::string name;
  std::string program;
};

struct Event {
  static constexpr int64_t kNoCaller = -1;

  EventKind kind = EventKind::kCall;
  bool is_unfinished = false;
  uint32_t lane = 0;
  // One of the profile's, with no value. It has the stack, and the labels for thread, state and
  // lock, so that events are named and filtered as all else is.
  uint32_t sample = 0;
  int64_t start = 0;
  int64_t end = 0;

  // Of a call.
  int64_t took = 0;
  int64_t caller_start = kNoCaller;

  // Of a sample.
  int64_t cpu = 0;
  int64_t wall = 0;

  int64_t length() const { return end - start; }
  // The time that a sample or a wait stands for.
  int64_t weight() const { return kind != EventKind::kSample ? length() : wall != 0 ? wall : cpu; }
};

struct Timeline {
  int64_t time_nanos = 0;  // Of its start, since 1970.
  int64_t duration = 0;    // No event ends later.
  TimelineDetail detail;
  std::vector<Lane> lanes;
  std::vector<Event> events;  // A lane's calls are in the order in which they ended.
};

}  // namespace tally::pprof
