#include "tools/pprof/report/sums.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace tally::pprof {
namespace {

// A stack's value, as it enters each kind of figure.
struct Amount {
  const Stack* stack;
  int64_t selected;
  int64_t base;
  int64_t whole;
};

// Remembers which figures a stack has entered already.
class Visits {
 public:
  bool IsFirst(Index figure, const Amount& amount) {
    if (figure >= last_.size()) last_.resize(2 * figure + 1);
    return std::exchange(last_[figure], amount.stack) != amount.stack;
  }

 private:
  std::vector<const Stack*> last_;
};

template <typename Kind>
class FlowTable {
 public:
  explicit FlowTable(std::vector<Kind>& flows) : flows_(flows) {}

  Index Find(Index from, Index callee) const {
    const auto entry = index_.find(uint64_t{from} << 32 | callee);
    return entry == index_.end() ? kNone : entry->second;
  }

  // Also says whether it is new, and so lacks its ends.
  std::pair<Index, bool> FindOrAdd(Index from, Index callee) {
    const auto [entry, is_new] = index_.try_emplace(uint64_t{from} << 32 | callee, flows_.size());
    if (is_new) flows_.emplace_back();
    return {entry->second, is_new};
  }

  void Charge(Index index, const Amount& amount) {
    if (!visits_.IsFirst(index, amount)) return;
    flows_[index].cum += amount.selected;
    flows_[index].base_cum += amount.base;
    flows_[index].whole_cum += amount.whole;
  }

 private:
  std::vector<Kind>& flows_;
  std::unordered_map<uint64_t, Index> index_;
  Visits visits_;
};

class Adder {
 public:
  explicit Adder(Graph& graph) : graph_(graph), view_(graph.view), shape_(graph.shape) {
    if (shape_.lines != LineDetail::kNone) line_of_.resize(view_.frames.size(), kNone);
  }

  void AddCall(const Stack& call) {
    const int64_t base = BaseOf(call);
    const Index callee = graph_.node_of[call.frames.front()];
    const Index from = call.frames.size() > 1 ? call.frames[1] : kNone;
    Node& node = graph_.nodes[callee];
    node.calls = node.calls.value_or(0) + call.value;
    node.base_calls += base;
    if (from != kNone && shape_.granularity < Granularity::kLines) {
      Node& caller = graph_.nodes[graph_.node_of[from]];
      caller.calls = caller.calls.value_or(0);
    }
    // A function that was called but never sampled has instructions to list too.
    if (shape_.lines == LineDetail::kInstructions) LineOf(call.frames.front());
    if (call.value == 0) return;
    if (call.is_from_unknown) {
      node.has_unknown_callers = true;
      node.calls_from_unknown += call.value;
      node.base_calls_from_unknown += base;
    }
    const auto count = [&](Flow& flow) {
      flow.calls = flow.calls.value_or(0) + call.value;
      flow.base_calls += base;
    };
    count(graph_.edges[EdgeOf(from, callee)]);
    if (shape_.has_sites && from != kNone) count(graph_.sites[SiteOf(from, callee)]);
  }

  void AddHiddenCall(const Stack& call) {
    Node& node = graph_.nodes[graph_.node_of[call.frames.front()]];
    node.hidden_calls += call.value;
    node.base_hidden_calls += BaseOf(call);
  }

  void AddStack(const Stack& stack, bool is_selected) {
    if (stack.frames.empty()) return;
    const Amount amount{&stack, is_selected ? stack.value : 0, is_selected ? BaseOf(stack) : 0,
                        is_selected && view_.keeps_uncut ? 0 : stack.value};
    const auto charged = view_.kind.adds_along_stack ? stack.frames : stack.frames.first(1);
    for (const Index frame : charged) {
      const Index index = graph_.node_of[frame];
      if (!node_visits_.IsFirst(index, amount)) continue;
      AddCum(graph_.nodes[index], amount);
      graph_.nodes[index].whole_cum += amount.whole;
    }
    Node& leaf = graph_.nodes[graph_.node_of[stack.frames.front()]];
    AddFlat(leaf, amount);
    leaf.whole_flat += amount.whole;
    if (shape_.lines != LineDetail::kNone && is_selected) AddToLines(charged, amount);
    if (shape_.has_edges) AddToEdges(stack, amount);
  }

  void Finish() {
    for (Index index = 0; index < graph_.edges.size(); ++index) {
      Edge& edge = graph_.edges[index];
      const Evidence& seen = evidence_[index];
      edge.is_counted = edge.calls.has_value();
      // Some of the calls that have no caller may have been made here, so the count may be a part.
      if (seen.out_of_line && graph_.nodes[edge.callee].has_unknown_callers) ForgetCalls(edge);
      edge.is_inlined &= seen.directly;
      edge.is_indirect = !seen.directly && seen.across_others && edge.caller != kNone;
    }
    for (SiteFlow& site : graph_.sites) {
      if (!graph_.edges[edges_.Find(site.caller, site.callee)].calls) ForgetCalls(site);
    }
  }

 private:
  // How an edge was sampled.
  struct Evidence {
    bool directly = false;
    bool out_of_line = false;
    bool across_others = false;
  };

  static void AddFlat(Cost& cost, const Amount& amount) {
    cost.flat += amount.selected;
    cost.base_flat += amount.base;
  }
  static void AddCum(Cost& cost, const Amount& amount) {
    cost.cum += amount.selected;
    cost.base_cum += amount.base;
  }
  static void ForgetCalls(Flow& flow) {
    flow.calls.reset();
    flow.base_calls = 0;
  }

  int64_t BaseOf(const Stack& stack) const {
    return view_.is_comparison && view_.profile.samples[stack.sample].from_base ? -stack.value : 0;
  }

  Index LineOf(Index frame) {
    Index& index = line_of_[frame];
    if (index != kNone) return index;
    const Frame& place = view_.frames[frame];
    const Index node = graph_.node_of[frame];
    index = graph_.lines.size();
    if (shape_.lines == LineDetail::kLines) {
      index = line_numbers_.try_emplace({node, place.file, place.line}, index).first->second;
    }
    if (index == graph_.lines.size()) graph_.lines.push_back({{}, node, frame});
    return index;
  }

  Index EdgeOf(Index from, Index callee) {
    const Index caller = from == kNone ? kNone : graph_.node_of[from];
    const auto [index, is_new] = edges_.FindOrAdd(caller, callee);
    if (is_new) {
      graph_.edges[index] = {{caller, callee}};
      evidence_.emplace_back();
    }
    return index;
  }

  Index SiteOf(Index from, Index callee) {
    const auto [index, is_new] = sites_.FindOrAdd(LineOf(from), callee);
    const Frame& place = view_.frames[from];
    if (is_new) graph_.sites[index] = {{graph_.node_of[from], callee}, place.file, place.line};
    return index;
  }

  void AddToLines(std::span<const Index> frames, const Amount& amount) {
    bool is_at_leaf = true;  // The frames so far are one machine frame.
    for (const Index frame : frames) {
      const Index index = LineOf(frame);
      LineCost& line = graph_.lines[index];
      if (line_visits_.IsFirst(index, amount)) {
        AddCum(line, amount);
        line.flat_with_inlined += is_at_leaf ? amount.selected : 0;
      }
      if (is_at_leaf && host_visits_.IsFirst(line.node, amount)) {
        graph_.nodes[line.node].flat_with_inlined += amount.selected;
      }
      is_at_leaf &= view_.frames[frame].is_inlined;
    }
    AddFlat(graph_.lines[LineOf(frames.front())], amount);
  }

  void Charge(Index edge, Index from, const Amount& amount) {
    edges_.Charge(edge, amount);
    if (!shape_.has_sites || from == kNone) return;
    sites_.Charge(SiteOf(from, graph_.edges[edge].callee), amount);
  }

  void ChargeDirectly(Index from, Index frame, const Amount& amount) {
    const Index edge = EdgeOf(from, graph_.node_of[frame]);
    Charge(edge, from, amount);
    const Frame& place = view_.frames[frame];
    evidence_[edge].directly = true;
    graph_.edges[edge].is_inlined &= place.is_inlined;
    // The frames of counted calls are whole functions, inlined or not.
    evidence_[edge].out_of_line |=
        !place.is_inlined && !view_.profile.locations[place.location].is_function;
  }

  // Counting sees only instrumented functions, so its edges pass over the others.
  void ChargeAcross(Index from, Index callee, bool is_outermost, Amount amount) {
    Index edge = edges_.Find(from == kNone ? kNone : graph_.node_of[from], callee);
    if (edge == kNone && from != kNone && shape_.follows_counts) edge = EdgeOf(from, callee);
    if (edge == kNone || (!graph_.edges[edge].calls && !shape_.follows_counts)) return;
    evidence_[edge].across_others = true;
    // A root's value is on the edge from the code that started it.
    if (from == kNone && !is_outermost && !shape_.follows_counts) amount.selected = amount.base = 0;
    Charge(edge, from, amount);
  }

  void AddToEdges(const Stack& stack, const Amount& amount) {
    const auto is_counted = [&](Index frame) {
      return graph_.nodes[graph_.node_of[frame]].calls.has_value();
    };
    const std::span<const Index> frames = stack.frames;
    size_t first_direct = frames.size();
    if (shape_.follows_counts) {
      first_direct = std::find_if(frames.begin(), frames.end(), is_counted) - frames.begin();
    }
    Index from = kNone, counted_from = kNone;
    for (size_t depth = frames.size(); depth-- > 0;) {
      const Index frame = frames[depth];
      const bool is_direct =
          from != kNone && (depth < first_direct || (from == counted_from && is_counted(frame)));
      if (is_direct) ChargeDirectly(from, frame, amount);
      if (is_counted(frame)) {
        // The second frame of a call is its caller, and was not itself called by nobody.
        const bool has_share = view_.kind.adds_along_stack || depth == 0;
        if (has_share && !(is_direct && from == counted_from)) {
          ChargeAcross(counted_from, graph_.node_of[frame], from == kNone, amount);
        }
        counted_from = frame;
      }
      from = frame;
    }
  }

  Graph& graph_;
  const View& view_;
  const GraphShape& shape_;
  FlowTable<Edge> edges_{graph_.edges};
  FlowTable<SiteFlow> sites_{graph_.sites};  // By the caller's line.
  std::vector<Evidence> evidence_;           // By edge.
  std::vector<Index> line_of_;               // By frame.
  std::map<std::tuple<Index, Index, int>, Index> line_numbers_;
  Visits node_visits_, line_visits_, host_visits_;
};

}  // namespace

void AddUp(const Part& part, Graph& graph) {
  Adder adder(graph);
  for (const Stack& call : part.calls) adder.AddCall(call);
  for (const Stack& call : part.hidden_calls) adder.AddHiddenCall(call);
  for (const Stack& stack : part.stacks) adder.AddStack(stack, true);
  if (graph.view.has_calls) {
    for (const Stack& stack : part.excluded) adder.AddStack(stack, false);
    for (const Stack& stack : part.uncut) adder.AddStack(stack, false);
  }
  adder.Finish();
}

}  // namespace tally::pprof
