// How long calls took, from the samples that CPUPROFILE_TIMING writes; see doc/formats.md.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tools/pprof/report/view.h"

namespace tally::pprof {

// The calls of one function. All times are in nanoseconds.
class Latency {
 public:
  static constexpr int kBinsPerDoubling = 4;

  // `bucket` is one of TimedBuckets(view).
  void Add(const View& view, const Stack& bucket);

  int64_t calls() const { return calls_; }
  // The time during which the function ran, which recursion does not multiply.
  double total() const { return total_; }
  double longest() const { return longest_; }
  double Mean() const { return sum_ / calls_; }
  // The shortest duration that so many of 100 calls do not exceed.
  double Percentile(int percent) const;
  // Calls by bin. Bin b begins at 2^(b / kBinsPerDoubling), and bin 0 also holds shorter calls.
  std::map<int, int64_t> Histogram() const;

 private:
  std::map<double, int64_t> calls_by_duration_;
  int64_t calls_ = 0;
  double total_ = 0;
  double sum_ = 0;
  double longest_ = 0;
};

// `options`, with the value that counts timed calls.
ReportOptions ForTimedCalls(const Profile& profile, ReportOptions options);

// The stacks of a view with those options, less a base's: durations cannot be subtracted.
std::vector<Stack> TimedBuckets(const View& view);

// --latency
std::string LatencyReport(const View& view);

}  // namespace tally::pprof
