#pragma once

#include "lib/base/pointer_set.h"
#include "lib/base/region.h"
#include "lib/base/threads.h"

namespace tally::timeline {

// A lane for each thread that has an event. Async-signal-safe; the caller provides the locking.
class Lanes {
 public:
  // Later threads share lanes, so that a server with a thread for each request stays bounded.
  static constexpr size_t kMostOwnLanes = 2048;

  struct Lane {
    const Thread* record;
    pid_t tid;  // 0 if it is shared by those that have had that record.
    uint32_t number;
    const char* name;
  };

  // Null if there is no memory.
  const Lane* Of(const Thread& thread);

  // Gives it the name that its thread has now.
  static const Lane& Renamed(Lane& lane);

  template <typename Visitor>
  void ForEach(Visitor visit) const {
    lanes_.ForEach([&](Lane& lane) { visit(Renamed(lane)); });
  }

  void Clear();

 private:
  Lane* Find(const Thread& thread, pid_t tid) const;

  Region region_;
  PointerSet<Lane> lanes_;
};

}  // namespace tally::timeline
