#include "tools/pprof/web/heap_chart.h"

#include <algorithm>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>

namespace tally::pprof {
namespace {

// As many as colours can tell apart.
constexpr size_t kMostBands = 8;

struct Band {
  std::vector<Index> nodes;    // Leaf first.
  std::vector<int64_t> bytes;  // By snapshot.
  int64_t most = 0;
};

// Stacks that have the same functions are one band.
std::vector<Band> LargestBands(const View& view, const Graph& graph) {
  const std::vector<HeapSnapshot>& history = view.profile.history;
  std::vector<const Stack*> stack_of(view.profile.samples.size());
  for (const Stack& stack : view.stacks) stack_of[stack.sample] = &stack;
  std::map<std::vector<Index>, std::map<size_t, int64_t>> by_nodes;
  for (size_t at = 0; at < history.size(); ++at) {
    for (const auto& [sample, bytes] : history[at].shares) {
      if (stack_of[sample] == nullptr || stack_of[sample]->frames.empty()) continue;
      std::vector<Index> nodes;
      for (const Index frame : stack_of[sample]->frames) nodes.push_back(graph.node_of[frame]);
      int64_t& sum = by_nodes[std::move(nodes)][at];
      sum += std::min(bytes, history[at].bytes - sum);
    }
  }
  std::vector<Band> bands;
  for (const auto& [nodes, shares] : by_nodes) {
    Band band = {nodes, {}};
    for (const auto& [at, bytes] : shares) band.most = std::max(band.most, bytes);
    const auto place = std::ranges::upper_bound(bands, band.most, std::greater(), &Band::most);
    if (place - bands.begin() == kMostBands) continue;
    band.bytes.resize(history.size());
    for (const auto& [at, bytes] : shares) band.bytes[at] = bytes;
    bands.insert(place, std::move(band));
    bands.resize(std::min(bands.size(), kMostBands));
  }
  return bands;
}

}  // namespace

nlohmann::json HeapChart(const View& view, Graph& names) {
  nlohmann::json chart = {{"bands", nlohmann::json::array()}, {"peak", 0}};
  for (const Band& band : LargestBands(view, Graph(view, {}))) {
    for (const Index node : band.nodes) names.nodes[node].is_shown = true;
    chart["bands"].push_back({{"functions", band.nodes}, {"bytes", band.bytes}});
  }
  for (const HeapSnapshot& snapshot : view.profile.history) {
    if (snapshot.is_peak) chart["peak"] = chart["times"].size();
    chart["times"].push_back(snapshot.time);
    chart["bytes"].push_back(snapshot.bytes);
    chart["highest"].push_back(snapshot.highest);
  }
  return chart;
}

}  // namespace tally::pprof
