#include "tools/pprof/report/sizes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "lib/format/size_ranges.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

constexpr int64_t kStacksShown = 20;
constexpr double kLongestBar = 30;

struct Histogram {
  void Add(Index range, int64_t value) {
    by_range[range] += value;
    total += value;
  }

  std::map<Index, int64_t> by_range;
  int64_t total = 0;
  std::span<const Index> frames;
};

std::string PowerOfTwo(Index power) {
  constexpr std::string_view kUnits[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  return fmt::format("{} {}", 1 << power % 10, kUnits[power / 10]);
}

std::string RangeName(Index range) {
  if (range == 0) return "unknown";
  if (range == kFirstSizeRange) return "up to " + PowerOfTwo(range);
  return fmt::format("over {} to {}", PowerOfTwo(range - 1), PowerOfTwo(range));
}

std::string Bars(const View& view, const Histogram& histogram) {
  int64_t largest = 0;
  for (const auto& [range, value] : histogram.by_range)
    largest = std::max(largest, std::abs(value));
  std::string out;
  for (const auto& [range, value] : histogram.by_range) {
    if (value == 0) continue;
    const auto length = static_cast<size_t>(std::ceil(kLongestBar * std::abs(value) / largest));
    out += fmt::format("{:>24} {:>10} {}\n", RangeName(range), Scaled(view, value),
                       std::string(length, value > 0 ? '#' : '-'));
  }
  return out;
}

}  // namespace

std::vector<Index> SizeRanges(const Profile& profile) {
  std::vector<Index> ranges;
  for (Index set = 0; set < profile.label_sets.size() && profile.IsHeap(); ++set) {
    for (const Label& label : profile.label_sets[set]) {
      if (label.key != kSizeLabel || !label.text.empty() || label.number < 0) continue;
      ranges.resize(profile.label_sets.size());
      ranges[set] = SizeRangeOf(label.number);
    }
  }
  return ranges;
}

std::string SizesReport(const View& view) {
  const std::vector<Index> ranges = SizeRanges(view.profile);
  if (ranges.empty() && !view.profile.samples.empty()) {
    Fail("the profile has no sizes of blocks: record it with HEAPPROFILE and this libtcmalloc");
  }
  Graph graph(view, {.granularity = view.options.granularity});
  Histogram all;
  std::map<std::vector<Index>, Histogram> by_nodes;
  for (const Stack& stack : view.stacks) {
    std::vector<Index> nodes;
    for (const Index frame : stack.frames) {
      nodes.push_back(graph.node_of[frame]);
      graph.nodes[nodes.back()].is_shown = true;  // Even if a base has as much.
    }
    const Index range = ranges[view.profile.samples[stack.sample].labels];
    Histogram& histogram = by_nodes[std::move(nodes)];
    histogram.frames = stack.frames;
    histogram.Add(range, stack.value);
    all.Add(range, stack.value);
  }
  std::vector<const Histogram*> sorted;
  for (const auto& [nodes, histogram] : by_nodes) {
    const auto is_zero = [](const auto& entry) { return entry.second == 0; };
    if (!std::ranges::all_of(histogram.by_range, is_zero)) sorted.push_back(&histogram);
  }
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const Histogram* each) { return std::abs(each->total); });
  const int64_t most = view.options.node_count.value_or(kStacksShown);
  const size_t shown = most == 0 ? sorted.size() : std::min<size_t>(sorted.size(), most);

  const std::vector<std::string> labels = graph.Labels();
  std::string out = fmt::format("All stacks: {} {}\n{}", Scaled(view, all.total),
                                Printable(view.value_type().name), Bars(view, all));
  for (const Histogram* histogram : std::span(sorted).first(shown)) {
    out += fmt::format("\n{} ({}) from\n", Scaled(view, histogram->total),
                       Percent(histogram->total, view.Whole()));
    for (const Index frame : histogram->frames) {
      out += fmt::format("    {}\n", labels[graph.node_of[frame]]);
    }
    out += Bars(view, *histogram);
  }
  if (shown < sorted.size()) {
    out += fmt::format("\nThese are {} of {} stacks; --nodecount=0 shows all.\n", shown,
                       sorted.size());
  }
  return out;
}

}  // namespace tally::pprof
