#include "tools/pprof/report/graph.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "tools/pprof/report/paths.h"

namespace tally::pprof {

class Graph::EdgeTable {
 public:
  // What is known of an edge while the stacks are added.
  struct Evidence {
    const Stack* last_stack = nullptr;
    bool is_sampled_directly = false;
    bool is_sampled_out_of_line = false;
  };

  explicit EdgeTable(std::vector<Edge>& edges) : edges_(edges) {}

  Index Find(Index caller, Index callee) const {
    const auto entry = index_.find(Key(caller, callee));
    return entry == index_.end() ? kNone : entry->second;
  }

  Index FindOrAdd(Index caller, Index callee) {
    const auto [entry, is_new] = index_.try_emplace(Key(caller, callee), edges_.size());
    if (is_new) {
      edges_.push_back({caller, callee});
      evidence.emplace_back();
    }
    return entry->second;
  }

  void Charge(Index index, const Stack& stack, bool is_selected) {
    if (std::exchange(evidence[index].last_stack, &stack) == &stack) return;
    edges_[index].whole_cum += stack.value;
    edges_[index].cum += is_selected ? stack.value : 0;
  }

  std::vector<Evidence> evidence;

 private:
  static uint64_t Key(Index caller, Index callee) { return uint64_t{caller} << 32 | callee; }

  std::vector<Edge>& edges_;
  std::unordered_map<uint64_t, Index> index_;
};

Graph::Graph(const View& view, GraphShape shape) : view(view), shape(shape) {
  MakeNodes();
  EdgeTable table(edges);
  AddCalls(table);
  AddStacks(table);
  ShowCalledNodes();
  std::erase_if(edges, [&](const Edge& edge) {
    return !nodes[edge.callee].is_shown || (edge.caller != kNone && !nodes[edge.caller].is_shown) ||
           (edge.cum == 0 && !edge.calls && edge.whole_cum != 0);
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
    if (is_new) nodes.push_back({static_cast<Index>(node_of.size()), is_inlined});
    node_of.push_back(entry->second);
  }
}

void Graph::AddCalls(EdgeTable& table) {
  const bool is_whole_function = shape.granularity < Granularity::kLines;
  for (const Stack& call : view.calls) {
    const Sample& sample = view.profile.samples[call.sample];
    const Index callee = node_of[call.frames.front()];
    const Index caller = call.frames.size() > 1 ? node_of[call.frames[1]] : kNone;
    Node& node = nodes[callee];
    node.calls = node.calls.value_or(0) + call.value;
    node.base_calls -= sample.from_base ? call.value : 0;
    if (sample.kind == SampleKind::kCallFromUnknown)
      node.calls_from_unknown += std::abs(call.value);
    if (caller != kNone && is_whole_function && !nodes[caller].calls) nodes[caller].calls = 0;
    if (call.value == 0) continue;
    Edge& edge = edges[table.FindOrAdd(caller, callee)];
    edge.calls = edge.calls.value_or(0) + call.value;
  }
}

void Graph::AddStacks(EdgeTable& table) {
  std::vector<const Stack*> last_stack(nodes.size());
  const auto add = [&](const Stack& stack, bool is_selected) {
    Index caller = kNone;
    Index instrumented_caller = kNone;
    for (size_t depth = stack.frames.size(); depth-- > 0;) {
      const Index frame = stack.frames[depth];
      const Index callee = node_of[frame];
      Node& node = nodes[callee];
      if (std::exchange(last_stack[callee], &stack) != &stack) {
        node.whole_cum += stack.value;
        node.cum += is_selected ? stack.value : 0;
      }
      if (depth == 0) {
        node.whole_flat += stack.value;
        node.flat += is_selected ? stack.value : 0;
      }
      if (!shape.has_edges) continue;
      if (caller != kNone) {
        const Index edge = table.FindOrAdd(caller, callee);
        table.Charge(edge, stack, is_selected);
        table.evidence[edge].is_sampled_directly = true;
        const Frame& place = view.frames[frame];
        edges[edge].is_inlined &= place.is_inlined;
        // The frames of counted calls are whole functions, inlined or not.
        table.evidence[edge].is_sampled_out_of_line |=
            !place.is_inlined && !view.profile.locations[place.location].is_function;
      }
      // The hooks see only instrumented functions, so their edges pass over the others.
      if (node.calls && (caller != instrumented_caller || caller == kNone)) {
        const Index edge = table.Find(instrumented_caller, callee);
        if (edge != kNone && edges[edge].calls) table.Charge(edge, stack, is_selected);
      }
      if (node.calls) instrumented_caller = callee;
      caller = callee;
    }
  };
  for (const Stack& stack : view.stacks) add(stack, true);
  if (view.has_calls) {
    for (const Stack& stack : view.excluded) add(stack, false);
  }

  for (Index index = 0; index < edges.size(); ++index) {
    Edge& edge = edges[index];
    const bool is_direct = table.evidence[index].is_sampled_directly;
    // Some of the calls that have no caller may have been made here, so the count may be a part.
    if (table.evidence[index].is_sampled_out_of_line &&
        nodes[edge.callee].calls_from_unknown != 0) {
      edge.calls.reset();
    }
    edge.is_inlined &= is_direct;
    edge.is_indirect = !is_direct && edge.whole_cum != 0 && edge.caller != kNone;
  }
}

// Calls have no stacks to filter. A function that has only calls is kept by --focus if counted
// edges lead from it to a match or from a match to it, and dropped by --ignore if they reach it
// only through a match.
void Graph::ShowCalledNodes() {
  using Marks = std::vector<bool>;
  Marks is_kept(nodes.size(), true);
  if (view.SelectsStacks() && view.has_calls && !CallsFollowPaths(view)) {
    std::vector<std::vector<Index>> callees(nodes.size()), callers(nodes.size());
    for (const Edge& edge : edges) {
      if (edge.caller == kNone) continue;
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
  }
  Marks has_calls(nodes.size());
  for (const Edge& edge : edges) {
    if (edge.calls.value_or(0) == 0) continue;
    has_calls[edge.callee] = true;
    if (edge.caller != kNone) has_calls[edge.caller] = true;
  }
  for (Index index = 0; index < nodes.size(); ++index) {
    Node& node = nodes[index];
    node.is_shown = node.flat != 0 || node.cum != 0 ||
                    (is_kept[index] && (has_calls[index] || node.calls.value_or(0) != 0));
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
