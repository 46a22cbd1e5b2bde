#include "tools/pprof/report/latency.h"

#include <algorithm>
#include <cmath>

#include "tools/pprof/base/error.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/timeline_view.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {

void Latency::Add(const View& view, const Stack& bucket) {
  const Profile& profile = view.profile;
  double duration = 0;
  for (const Label& label : profile.label_sets[profile.samples[bucket.sample].labels]) {
    const double nanoseconds = std::max<int64_t>(0, label.number);
    if (label.key == "duration") duration = nanoseconds;
    if (label.key == "longest") longest_ = std::max(longest_, nanoseconds);
  }
  if (const auto elapsed = profile.FindType(kElapsedType)) {
    total_ += profile.Value(bucket.sample, *elapsed);
  }
  calls_ += bucket.value;
  sum_ += duration;
  calls_by_duration_[duration / bucket.value] += bucket.value;
  longest_ = std::max(longest_, duration / bucket.value);
}

double Latency::Percentile(int percent) const {
  const int64_t rank = calls_ / 100 * percent + (calls_ % 100 * percent + 99) / 100;
  int64_t seen = 0;
  for (const auto& [duration, calls] : calls_by_duration_) {
    seen += calls;
    if (seen >= rank) return duration;
  }
  return 0;
}

std::map<int, int64_t> Latency::Histogram() const {
  std::map<int, int64_t> bins;
  for (const auto& [duration, calls] : calls_by_duration_) {
    bins[static_cast<int>(std::log2(std::max(duration, 1.0)) * kBinsPerDoubling)] += calls;
  }
  return bins;
}

ReportOptions ForTimedCalls(const Profile& profile, ReportOptions options) {
  if (!profile.FindType(kTimedType)) {
    Fail(
        "the profile has no timed calls: compile with -finstrument-functions, and run with "
        "CPUPROFILE_TIMING=1");
  }
  options.sample_index = kTimedType;
  options.drop_negative = false;  // It would merge the buckets.
  return options;
}

std::vector<Stack> TimedBuckets(const View& view) {
  std::vector<Stack> buckets = view.stacks;
  std::erase_if(buckets,
                [](const Stack& stack) { return stack.value < 0 || stack.frames.empty(); });
  return buckets;
}

std::string LatencyReport(const View& view) {
  Graph graph(view, {});
  std::map<Index, Latency> by_node;
  for (const Stack& bucket : TimedBuckets(view)) {
    const Index node = graph.node_of[bucket.frames.front()];
    by_node[node].Add(view, bucket);
    graph.nodes[node].is_shown = true;  // Even if a base has as many calls.
  }
  const std::vector<std::string> labels = graph.Labels();
  std::vector<Index> rows;
  rows.reserve(by_node.size());
  for (const auto& [node, latency] : by_node) rows.push_back(node);
  const auto size = [&](Index node) {
    const Latency& latency = by_node[node];
    return view.options.order == Order::kCalls ? latency.calls() : latency.total();
  };
  std::sort(rows.begin(), rows.end(), [&](Index a, Index b) {
    return size(a) != size(b) ? size(a) > size(b) : labels[a] < labels[b];
  });
  if (const int64_t most = view.options.node_count.value_or(0); most > 0) {
    rows.resize(std::min<size_t>(rows.size(), most));
  }

  const auto time = [&](double nanoseconds) {
    return Scaled(nanoseconds, "nanoseconds", view.options.unit);
  };
  constexpr std::string_view kRow = "{:>12} {:>10} {:>10} {:>10} {:>10} {:>10}  {}\n";
  std::string out = fmt::format(kRow, "calls", "total", "mean", "median", "p99", "max", "name");
  for (const Index node : rows) {
    const Latency& latency = by_node[node];
    out += fmt::format(kRow, latency.calls(), time(latency.total()), time(latency.Mean()),
                       time(latency.Percentile(50)), time(latency.Percentile(99)),
                       time(latency.longest()), labels[node]);
  }
  if (view.SelectsStacks()) {
    out += "Durations are those of the whole run: --focus and --ignore only choose the rows.\n";
  }
  const auto is_base = [](const Stack& stack) { return stack.value < 0; };
  if (std::any_of(view.stacks.begin(), view.stacks.end(), is_base)) {
    out += "Durations cannot be subtracted, so the base is left out.\n";
  }
  if (view.profile.timeline) out += TimelineSummary(view.profile) + " See --timeline.\n";
  return out;
}

}  // namespace tally::pprof
