#include "tools/pprof/report/graph.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "tools/pprof/report/sums.h"

namespace tally::pprof {

Graph::Graph(const View& view, GraphShape shape) : view(view), shape(shape) {
  MakeNodes();
  Fill(view);
}

Graph::Graph(const Graph& whole, const Part& part)
    : view(whole.view), shape(whole.shape), node_of(whole.node_of) {
  nodes.reserve(whole.nodes.size());
  for (const Node& node : whole.nodes) {
    nodes.push_back({{}, node.frame, node.is_inlined});
    if (node.calls) nodes.back().calls = 0;
  }
  Fill(part);
}

void Graph::Fill(const Part& part) {
  AddUp(part, *this);
  ChooseShown();
  const auto is_left_out = [&](const Flow& flow) {
    return !nodes[flow.callee].is_shown || (flow.caller != kNone && !nodes[flow.caller].is_shown) ||
           (flow.cum == 0 && flow.base_cum == 0 && !flow.calls && flow.whole_cum != 0);
  };
  std::erase_if(edges, is_left_out);
  std::erase_if(sites, is_left_out);
  std::erase_if(lines, [&](const LineCost& line) { return !nodes[line.node].is_shown; });
  std::sort(sites.begin(), sites.end(), [](const SiteFlow& a, const SiteFlow& b) {
    return std::tie(a.caller, a.file, a.line, a.callee) <
           std::tie(b.caller, b.file, b.line, b.callee);
  });
}

void Graph::MakeNodes() {
  const Profile& profile = view.profile;
  // Inlined copies of one file's overloads and instances share a node, as they have no address by
  // which gperftools' naming could tell them apart.
  std::map<std::pair<std::string_view, Index>, Index> templates;
  std::vector<Index> template_of(profile.functions.size(), kNone);
  std::map<std::tuple<Index, bool, Index, int, uint64_t>, Index> index;
  node_of.reserve(view.frames.size());
  for (const Frame& frame : view.frames) {
    const Granularity granularity = shape.granularity;
    const bool by_file = granularity == Granularity::kFiles;
    const bool is_inlined =
        frame.is_inlined && shape.separates_inlined && !view.has_calls && !by_file;
    Index function = by_file ? kNone : frame.function;
    if (is_inlined && !view.options.keep_templates) {
      if (template_of[function] == kNone) {
        const Function& names = profile.functions[function];
        template_of[function] =
            templates.try_emplace({names.name, names.file}, function).first->second;
      }
      function = template_of[function];
    }
    const auto [entry, is_new] = index.try_emplace(
        {function, is_inlined, granularity == Granularity::kFunctions ? 0 : frame.file,
         granularity >= Granularity::kLines ? frame.line : 0,
         granularity == Granularity::kAddresses || view.options.show_addresses
             ? profile.locations[frame.location].address
             : 0},
        nodes.size());
    if (is_new) nodes.push_back({{}, static_cast<Index>(node_of.size()), is_inlined});
    node_of.push_back(entry->second);
  }
}

// Calls have no stacks to filter. A function that has only calls is kept by --focus if counted
// edges lead from it to a match or from a match to it, and dropped by --ignore if they reach it
// only through a match.
std::vector<bool> Graph::NodesKeptByFilters() const {
  using Marks = std::vector<bool>;
  Marks is_kept(nodes.size(), true);
  if (!view.SelectsStacks() || !view.has_calls || view.calls_follow_paths) return is_kept;
  std::vector<std::vector<Index>> callees(nodes.size()), callers(nodes.size());
  for (const Edge& edge : edges) {
    if (edge.caller == kNone || !edge.is_counted) continue;
    callees[edge.caller].push_back(edge.callee);
    callers[edge.callee].push_back(edge.caller);
  }
  Marks is_focus(nodes.size(), view.options.focus.empty()), is_ignored(nodes.size());
  for (Index frame = 0; frame < view.frames.size(); ++frame) {
    if (view.frames[frame].is_focus) is_focus[node_of[frame]] = true;
    if (view.frames[frame].is_ignored) is_ignored[node_of[frame]] = true;
  }
  const auto spread = [&](Marks marks, const auto& next, bool passes_ignored) {
    std::vector<Index> pending;
    for (Index node = 0; node < nodes.size(); ++node) {
      if (marks[node]) pending.push_back(node);
    }
    while (!pending.empty()) {
      const Index from = pending.back();
      pending.pop_back();
      for (const Index node : next[from]) {
        if (marks[node] || (is_ignored[node] && !passes_ignored)) continue;
        marks[node] = true;
        pending.push_back(node);
      }
    }
    return marks;
  };
  Marks apart_from_ignored = spread(is_ignored, callees, true);
  apart_from_ignored.flip();
  const Marks reachable = spread(apart_from_ignored, callees, false);
  const Marks below = spread(is_focus, callees, false);
  const Marks above = spread(is_focus, callers, false);
  for (Index node = 0; node < nodes.size(); ++node) {
    is_kept[node] = reachable[node] && (below[node] || above[node]);
  }
  return is_kept;
}

void Graph::ChooseShown() {
  const std::vector<bool> is_kept = NodesKeptByFilters();
  const auto counts = [&](int64_t figure, int64_t base) {
    return figure != 0 || (shape.keeps_unchanged && base != 0);
  };
  std::vector<bool> has_calls(nodes.size());
  for (const Edge& edge : edges) {
    if (!counts(edge.calls.value_or(0), edge.base_calls)) continue;
    has_calls[edge.callee] = true;
    // A table of lines does without those that only made calls.
    if (edge.caller != kNone && (shape.has_edges || shape.granularity < Granularity::kLines))
      has_calls[edge.caller] = true;
  }
  for (Index index = 0; index < nodes.size(); ++index) {
    Node& node = nodes[index];
    const bool is_called = has_calls[index] || counts(node.calls.value_or(0), node.base_calls) ||
                           counts(node.hidden_calls, node.base_hidden_calls);
    node.is_shown = counts(node.flat, node.base_flat) || counts(node.cum, node.base_cum) ||
                    (is_kept[index] && is_called);
  }
}

std::vector<Index> Graph::Sorted(Order order, const std::vector<std::string>& labels) const {
  std::vector<Index> sorted;
  for (Index node = 0; node < nodes.size(); ++node) {
    if (nodes[node].is_shown) sorted.push_back(node);
  }
  const auto key = [&](Index index) {
    const Node& node = nodes[index];
    const int64_t flat = std::abs(node.flat), cum = std::abs(node.cum);
    const int64_t calls = node.calls ? std::abs(*node.calls) : -1;
    if (order == Order::kCalls) return std::tuple(calls, flat, cum);
    const int64_t first = order == Order::kFlat ? flat : cum;
    // gperftools breaks ties by name alone.
    if (!view.has_calls) return std::tuple(first, int64_t{0}, int64_t{0});
    return std::tuple(first, order == Order::kFlat ? cum : flat, calls);
  };
  std::sort(sorted.begin(), sorted.end(), [&](Index a, Index b) {
    const auto first = key(a), second = key(b);
    return first != second ? first > second : labels[a] < labels[b];
  });
  return sorted;
}

}  // namespace tally::pprof
