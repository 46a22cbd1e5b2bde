// --dot, from which Graphviz makes all the pictures.
#include <algorithm>
#include <cmath>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/instances.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

constexpr int64_t kDefaultNodes = 80;
constexpr size_t kMaxNameBytes = 1000;  // Graphviz refuses strings of 16 KiB.

// For a quoted string, in which Graphviz also expands HTML entities.
std::string Escape(std::string_view text) {
  size_t length = std::min(text.size(), kMaxNameBytes);
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;
  std::string out;
  for (const char c : Printable(text.substr(0, length))) {
    if (c == '"' || c == '\\') out += '\\';
    out += c == '&' ? "&amp;" : std::string(1, c);
  }
  return length < text.size() ? out + "..." : out;
}

// Breaks the name at each :: and space that is outside brackets.
std::string NodeName(std::string_view label) {
  const std::string escaped = Escape(Abbreviate(label, kMaxNameBytes));
  std::string out;
  int depth = 0;
  for (std::string_view rest = escaped; !rest.empty();) {
    if (depth <= 0 && (Consume(rest, "::") || Consume(rest, " "))) {
      out += "\\n";
      continue;
    }
    depth += Contains("<([", rest.substr(0, 1)) - Contains(">)]", rest.substr(0, 1));
    out += rest.front();
    rest.remove_prefix(1);
  }
  return out;
}

struct Drawing {
  std::vector<Node> nodes;
  std::vector<Edge> edges;
  std::vector<std::string> labels;
};

// A node for each path. Calls are not known by path, so it has none.
Drawing CallTree(const Graph& graph) {
  const View& view = graph.view;
  const std::vector<std::string> labels = graph.Labels();
  Drawing tree;
  std::map<std::pair<Index, Index>, Index> children;
  for (const Stack& stack : view.stacks) {
    Index at = kNone;
    for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend(); ++frame) {
      const Index function = graph.node_of[*frame];
      const auto [entry, is_new] = children.try_emplace({at, function}, tree.nodes.size());
      if (is_new) {
        tree.nodes.push_back({{}, *frame, false, true});
        tree.labels.push_back(labels[function]);
        tree.edges.push_back({{at, entry->second}, view.frames[*frame].is_inlined});
      }
      at = entry->second;
      tree.edges[at].cum = tree.nodes[at].cum += stack.value;
    }
    if (at != kNone) tree.nodes[at].flat += stack.value;
  }
  return tree;
}

class DotWriter {
 public:
  DotWriter(const View& view, Drawing drawing)
      : view_(view),
        options_(view.options),
        units_(view),
        drawing_(std::move(drawing)),
        whole_(std::abs(view.Whole())),
        node_fraction_(options_.trim ? std::min(options_.node_fraction, 1.0) : 0),
        edge_fraction_(options_.trim ? std::min(options_.edge_fraction, 1.0) : 0),
        numbers_(drawing_.nodes.size()) {
    for (const Node& node : drawing_.nodes) {
      all_calls_ += std::abs(node.calls.value_or(0));
      all_flat_ += std::abs(node.flat);
    }
    // Growth and shrinkage may cancel out.
    if (whole_ == 0) whole_ = all_flat_;
  }

  Dot Write(const std::string& caveats) {
    const std::vector<Index> chosen = ChooseNodes();
    if (chosen.empty()) Fail("No nodes to print");
    const auto node_limit = static_cast<int64_t>(node_fraction_ * whole_);
    const auto edge_limit = static_cast<int64_t>(edge_fraction_ * whole_);
    const std::string program = Escape(view_.profile.Program());
    const std::string unit = Escape(units_.name());
    std::string more;
    if (view_.has_calls)
      more += fmt::format("Total calls: {}\\l", CallCount(view_, view_.total_calls));
    for (const std::string& line : Split(caveats, '\n')) more += line + "\\l";
    std::string out = fmt::format(
        "digraph \"{0}; {1}\" {{\nnode [width=0.375,height=0.25];\n"
        "Legend [shape=box,fontsize=24,shape=plaintext,label=\"{0}\\lTotal {2}: {3}\\lFocusing on: "
        "{4}\\l"
        "Dropped nodes with <= {5} abs({2})\\lDropped edges with <= {6} {2}\\l{7}\"];\n",
        program, Escape(units_.WithUnit(view_.total)), unit, units_.Format(view_.total),
        units_.Format(view_.selected), units_.Format(node_limit), units_.Format(edge_limit), more);
    for (size_t i = 0; i < chosen.size(); ++i) {
      numbers_[chosen[i]] = i + 1;
      out += NodeLine(chosen[i]);
    }
    for (const Edge* edge : ChooseEdges()) out += EdgeLine(*edge);
    if (node_limit == 0 && edge_limit == 0) return {out + "}\n", ""};
    return {out + "}\n",
            fmt::format("Dropping nodes with <= {0} {2}; edges with <= {1} abs({2})\n",
                        units_.Format(node_limit), units_.Format(edge_limit), units_.name())};
  }

 private:
  // A function matters by its share of the value or of the calls, whichever is larger.
  double Share(int64_t value, std::optional<int64_t> calls) const {
    return std::max(value == 0 ? 0 : std::abs(value) / std::max(whole_, 1.0),
                    std::abs(calls.value_or(0)) / std::max(all_calls_, 1.0));
  }

  std::vector<Index> ChooseNodes() const {
    const std::vector<Node>& nodes = drawing_.nodes;
    std::vector<double> shares;
    std::vector<Index> chosen;
    for (const Node& node : nodes) {
      if (node.is_shown) chosen.push_back(shares.size());
      shares.push_back(Share(std::max(std::abs(node.cum), std::abs(node.flat)), node.calls));
    }
    const auto sort = [&] {
      std::stable_sort(chosen.begin(), chosen.end(), [&](Index a, Index b) {
        return shares[a] != shares[b] ? shares[a] > shares[b]
                                      : drawing_.labels[a] < drawing_.labels[b];
      });
    };
    // The main caller of a function matters as much as it does, even without samples.
    std::vector<const Edge*> main_edge(nodes.size());
    for (const Edge& edge : drawing_.edges) {
      const Edge*& best = main_edge[edge.callee];
      if (!edge.calls || edge.caller == kNone || edge.caller == edge.callee) continue;
      if (best == nullptr || std::abs(*edge.calls) > std::abs(*best->calls)) best = &edge;
    }
    sort();
    for (const Index node : chosen) {
      for (const Edge* edge = main_edge[node];
           edge != nullptr && shares[edge->caller] < shares[node]; edge = main_edge[edge->caller]) {
        shares[edge->caller] = shares[node];
      }
    }
    sort();
    std::erase_if(chosen,
                  [&](Index node) { return node_fraction_ > 0 && shares[node] <= node_fraction_; });
    const size_t limit = options_.trim ? options_.node_count.value_or(kDefaultNodes) : 0;
    if (limit > 0 && limit < chosen.size()) chosen.resize(limit);
    return chosen;
  }

  std::vector<const Edge*> ChooseEdges() const {
    std::vector<const Edge*> edges;
    for (const Edge& edge : drawing_.edges) {
      if (edge.caller != kNone && numbers_[edge.caller] != 0 && numbers_[edge.callee] != 0)
        edges.push_back(&edge);
    }
    std::stable_sort(edges.begin(), edges.end(), [&](const Edge* a, const Edge* b) {
      return Share(a->cum, a->calls) > Share(b->cum, b->calls);
    });
    std::vector<int64_t> in(numbers_.size()), out(numbers_.size());
    std::vector<const Edge*> kept;
    for (const Edge* edge : edges) {
      const bool is_first = in[edge->callee] == 0 && edge->caller != edge->callee;
      const bool is_light = edge_fraction_ > 0 && Share(edge->cum, edge->calls) <= edge_fraction_;
      const bool is_crowded =
          options_.trim && std::max(in[edge->callee], out[edge->caller]) >= options_.max_degree;
      if (!is_first && (is_light || is_crowded)) continue;
      kept.push_back(edge);
      in[edge->callee] += edge->caller != edge->callee;
      ++out[edge->caller];
    }
    return kept;
  }

  std::string Calls(std::optional<int64_t> calls) const {
    return fmt::format("{} call{}", CallCount(view_, calls), calls == 1 ? "" : "s");
  }

  std::string NodeLine(Index index) const {
    const Node& node = drawing_.nodes[index];
    const auto figure = [&](int64_t value) {
      return fmt::format("{} ({})\\r", units_.Format(value), Percent(value, view_.Whole()));
    };
    std::string label = NodeName(drawing_.labels[index]) + "\\n" + figure(node.flat);
    if (node.cum != node.flat) label += "of " + figure(node.cum);
    if (node.calls) label += Calls(node.calls) + "\\r";
    std::string_view style;
    if (options_.heapcheck && node.flat != 0) {
      style = node.flat > 0 ? ",style=filled,fillcolor=gray" : ",peripheries=3";
    } else if (view_.is_comparison) {
      for (const int64_t change : {node.calls.value_or(0), node.flat, node.cum}) {
        if (change != 0) style = change > 0 ? ",color=firebrick" : ",color=forestgreen";
      }
    }
    return fmt::format("N{} [label=\"{}\",shape=box,fontsize={:.1f}{}];\n", numbers_[index], label,
                       8 + 50 * std::sqrt(std::min(1.0, Share(node.flat, {}))), style);
  }

  std::string EdgeLine(const Edge& edge) const {
    std::string label = units_.Format(edge.cum);
    if (drawing_.nodes[edge.callee].calls)
      label += "\\n" + (edge.calls ? Calls(edge.calls) : "calls unknown");
    if (!Parse<double>(label)) label = '"' + label + '"';
    // An edge without samples must still be seen.
    const double width =
        std::clamp(6 * Share(edge.cum, edge.calls), view_.has_calls ? 0.5 : 0, 2.0);
    return fmt::format("N{} -> N{} [label={}, weight={}, style=\"setlinewidth({:f}){}\"];\n",
                       numbers_[edge.caller], numbers_[edge.callee], label,
                       static_cast<int>(std::min(std::pow(std::abs(edge.cum), 0.7), 1e5)), width,
                       edge.is_inlined    ? ",dashed"
                       : edge.is_indirect ? ",dotted"
                                          : "");
  }

  const View& view_;
  const ReportOptions& options_;
  const PlainUnits units_;
  const Drawing drawing_;
  double whole_;
  double all_calls_ = 0;
  double all_flat_ = 0;
  const double node_fraction_;
  const double edge_fraction_;
  std::vector<size_t> numbers_;  // 0 for the nodes that are not drawn.
};

}  // namespace

Dot DotReport(const View& view) {
  const Graph graph(
      view,
      {.granularity = view.options.granularity, .has_edges = true, .separates_inlined = true});
  if (view.options.call_tree) return DotWriter(view, CallTree(graph)).Write("");
  return DotWriter(view, {graph.nodes, graph.edges, graph.Labels()}).Write(Caveats(graph));
}

}  // namespace tally::pprof
