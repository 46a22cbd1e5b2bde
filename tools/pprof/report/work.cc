#include "tools/pprof/report/work.h"

#include <algorithm>

namespace tally::pprof {

CallWork::CallWork(const Graph& graph, Side side) : calls_from_(graph.nodes.size()) {
  const auto count = [&](const auto& figures) {
    return static_cast<double>(figures.base_calls +
                               (side == Side::kAfter ? figures.calls.value_or(0) : 0));
  };
  for (const Node& node : graph.nodes) {
    calls_to_.push_back(count(node));
    hidden_calls_.push_back(node.base_hidden_calls +
                            (side == Side::kAfter ? node.hidden_calls : 0));
  }
  for (const Edge& edge : graph.edges) {
    if (edge.caller != kNone && count(edge) > 0) {
      calls_from_[edge.caller].push_back({edge.callee, count(edge)});
    }
  }
  FindGroups();

  entries_.resize(groups_.size());
  for (Index node = 0; node < calls_from_.size(); ++node) {
    entries_[group_of_[node]] += calls_to_[node];
    for (const Call& call : calls_from_[node]) {
      if (group_of_[call.callee] == group_of_[node]) entries_[group_of_[node]] -= call.count;
    }
  }
  below_.resize(groups_.size());
  for (Index group = 0; group < groups_.size(); ++group) {
    Work& work = below_[group];
    for (const Index node : groups_[group]) {
      work.calls += hidden_calls_[node];
      for (const Call& call : calls_from_[node]) {
        const Index callee = group_of_[call.callee];
        work.calls += call.count;
        if (callee == group || below_[callee].calls == 0) continue;
        work.calls += below_[callee].calls * call.count / std::max(entries_[callee], call.count);
        work.is_exact &= below_[callee].is_exact && call.count == entries_[callee];
      }
    }
  }
}

// Tarjan's algorithm, with a stack of its own: a chain of calls may be of any length.
void CallWork::FindGroups() {
  const size_t size = calls_from_.size();
  group_of_.assign(size, kNone);
  std::vector<Index> rank(size, kNone), lowest(size), next_call(size), open, path;
  Index ranks = 0;
  for (Index root = 0; root < size; ++root) {
    if (rank[root] == kNone) path.push_back(root);
    while (!path.empty()) {
      const Index node = path.back();
      if (rank[node] == kNone) {
        lowest[node] = rank[node] = ranks++;
        open.push_back(node);
      }
      if (next_call[node] < calls_from_[node].size()) {
        const Index callee = calls_from_[node][next_call[node]].callee;
        if (rank[callee] == kNone) {
          path.push_back(callee);
          continue;
        }
        if (group_of_[callee] == kNone) lowest[node] = std::min(lowest[node], lowest[callee]);
        ++next_call[node];
        continue;
      }
      path.pop_back();
      if (lowest[node] != rank[node]) continue;
      for (groups_.emplace_back(); group_of_[node] == kNone; open.pop_back()) {
        groups_.back().push_back(open.back());
        group_of_[open.back()] = groups_.size() - 1;
      }
    }
  }
}

std::vector<bool> CallWork::Reach(std::vector<bool> nodes) const {
  for (auto group = groups_.rbegin(); group != groups_.rend(); ++group) {
    if (std::ranges::none_of(*group, [&](Index node) { return nodes[node]; })) continue;
    for (const Index node : *group) {
      for (const Call& call : calls_from_[node]) nodes[call.callee] = true;
    }
  }
  return nodes;
}

Work CallWork::Within(const std::vector<bool>& nodes) const {
  Work work;
  std::vector<double> entered(groups_.size());  // From within.
  for (Index group = groups_.size(); group-- > 0;) {
    const std::vector<Index>& members = groups_[group];
    const auto is_marked = [&](Index node) { return nodes[node]; };
    const bool is_top = std::ranges::any_of(members, is_marked);
    if (is_top) entered[group] = entries_[group];
    if (!is_top && entered[group] == 0) continue;
    const double share = entered[group] >= entries_[group] ? 1 : entered[group] / entries_[group];
    work.calls += entered[group];
    work.is_exact &= (share == 1 || below_[group].calls == 0) &&
                     (!is_top || std::ranges::all_of(members, is_marked));
    for (const Index node : members) {
      work.calls += share * hidden_calls_[node];
      for (const Call& call : calls_from_[node]) {
        const Index callee = group_of_[call.callee];
        (callee == group ? work.calls : entered[callee]) += share * call.count;
      }
    }
  }
  return work;
}

}  // namespace tally::pprof
