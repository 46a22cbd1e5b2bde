#pragma once

#include "lib/base/sum_table.h"
#include "lib/calls/edge.h"
#include "lib/calls/path_table.h"
#include "lib/calls/timing.h"
#include "lib/format/cpu_profile.h"

namespace tally {

// Calls that have been moved out of threads' own counters, by thread name: see Thread::ReadName.
// A copy shares its memory. Async-signal-safe; the caller provides the locking.
class CallTotals {
 public:
  // The calls of one function that took about equally long.
  struct TimedCalls {
    uint64_t calls;
    uint64_t ticks;
    uint64_t elapsed;  // These two are for all of the function's calls, and come with one bucket.
    uint64_t longest;
  };

  void AddCalls(const Edge& edge, const char* thread, uint64_t calls);
  void AddCalls(const CallPath& path, const char* thread, uint64_t calls);
  void AddTimes(uintptr_t function, int bucket, const char* thread, const TimedCalls& timed);

  // Empties `other`.
  void TakeOver(CallTotals& other);
  void Clear();
  void DropPaths() { paths_.Clear(); }

  // Calls `visit(edge, calls)` for each edge of each thread.
  template <typename Visitor>
  void ForEachEdge(Visitor visit) const {
    edges_.ForEach([&](auto& key, uint64_t calls) { visit(key.what, calls); });
  }

  uint64_t calls() const { return calls_; }
  uint64_t fast_calls() const { return fast_calls_; }
  void WriteTo(ProfileWriter& writer) const;

 private:
  template <typename What>
  struct OnThread {
    bool operator==(const OnThread&) const = default;
    uint64_t Hash() const { return HashWord(what.Hash() + reinterpret_cast<uintptr_t>(thread)); }

    What what;
    const char* thread;
  };
  struct PathOnly {
    bool operator==(const PathOnly&) const = default;
    uint64_t Hash() const { return path->hash; }

    const CallPath* path;
  };
  struct BucketKey {
    bool operator==(const BucketKey&) const = default;
    uint64_t Hash() const { return HashWord(function) + bucket; }

    uintptr_t function;
    int bucket;
  };

  SumTable<OnThread<Edge>, uint64_t> edges_;
  SumTable<OnThread<PathOnly>, uint64_t> paths_;
  SumTable<OnThread<BucketKey>, TimedCalls> times_;
  uint64_t calls_ = 0;
  uint64_t fast_calls_ = 0;
};

}  // namespace tally
