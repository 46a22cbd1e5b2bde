// The tables that Go's pprof introduced: --top, --tree, --peek, --traces and --comments.
#include <algorithm>
#include <cmath>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/pattern.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

std::string GoPercent(int64_t part, int64_t whole) {
  const double percent = whole == 0 ? 0 : std::abs(100.0 * part / whole);
  if (std::abs(percent - 100) <= 0.05) return "100%";
  return percent >= 1 ? fmt::format("{:.2f}%", percent) : fmt::format("{:.2g}%", percent);
}

std::string Heading(const View& view) {
  const Profile& profile = view.profile;
  std::string out;
  if (!profile.Program().empty())
    out += fmt::format("File: {}\n", Printable(BaseName(profile.Program())));
  if (!profile.mappings.empty() && !profile.mappings.front().build_id.empty()) {
    out += fmt::format("Build ID: {}\n", Printable(profile.mappings.front().build_id));
  }
  out += fmt::format("Type: {}\n", Printable(view.value_type().name));
  if (profile.duration_nanos > 0) {
    out += fmt::format("Duration: {}\n", Scaled(profile.duration_nanos, "nanoseconds"));
  }
  return out;
}

class Table {
 public:
  Table(const View& view, bool has_edges, bool has_sites = false)
      : view_(view),
        graph_(view, {.granularity = view.options.granularity,
                      .has_edges = has_edges,
                      .lines = has_sites ? LineDetail::kLines : LineDetail::kNone,
                      .has_sites = has_sites}),
        labels_(graph_.Labels()),
        rows_(graph_.Sorted(view.options.order, labels_)) {}

  // Applies --nodefraction and --nodecount, and says what they did.
  std::string Trim() {
    const ReportOptions& options = view_.options;
    if (!options.trim) return "";
    const auto cutoff =
        static_cast<int64_t>(std::min(options.node_fraction, 1.0) * std::abs(view_.GoWhole()));
    const double few_calls = options.node_fraction * std::abs(view_.total_calls);
    std::string out;
    const size_t dropped = std::erase_if(rows_, [&](Index row) {
      const Node& node = graph_.nodes[row];
      return std::abs(node.cum) < cutoff && (!node.calls || std::abs(*node.calls) < few_calls);
    });
    if (dropped > 0)
      out += fmt::format("Dropped {} nodes (cum <= {})\n", dropped, Scaled(view_, cutoff));
    if (const size_t count = options.node_count.value_or(0); count > 0 && count < rows_.size()) {
      out += fmt::format("Showing top {} nodes out of {}\n", count, rows_.size());
      rows_.resize(count);
    }
    return out;
  }

  std::string Top() {
    std::string out = Introduction(Trim());
    out += fmt::format("{}{}\n", kColumns, CallTitles(view_));
    const std::vector<std::string_view> marks = InlineMarks();
    int64_t sum = 0;
    for (const Index row : rows_) {
      const Node& node = graph_.nodes[row];
      out += fmt::format("{}{}  {}{}\n", Values(node, sum), CallColumns(graph_, node), labels_[row],
                         marks[row]);
    }
    return out + Caveats(graph_);
  }

  // Shows every row if `pattern` is not set.
  std::string Tree(const Pattern& pattern) {
    const std::string calls = CallTitles(view_);
    const std::string rule = std::string(58 + calls.size(), '-') + "+-------------\n";
    std::string out = Introduction(pattern ? "" : Trim());
    out += fmt::format("{0}{1} {2}{3} + context\n{0}", rule, kColumns,
                       view_.has_calls ? "   edge  edge%" : "  calls calls%", calls);
    std::vector<std::vector<const Edge*>> callers(labels_.size()), callees(labels_.size());
    for (const Edge* edge : SortedEdges()) {
      callers[edge->callee].push_back(edge);
      if (edge->caller != kNone) callees[edge->caller].push_back(edge);
    }
    for (const SiteFlow& site : graph_.sites) sites_[{site.caller, site.callee}].push_back(&site);
    int64_t sum = 0;
    bool has_rows = false;
    for (const Index row : rows_) {
      const Node& node = graph_.nodes[row];
      const std::string values = Values(node, sum);
      if (pattern && !pattern.Finds(graph_.Name(row)) && !pattern.Finds(labels_[row])) continue;
      has_rows = true;
      for (const Edge* edge : callers[row]) out += EdgeLine(*edge, edge->caller, node);
      out += fmt::format("{}{:15}{} | {}\n", values, "", CallColumns(graph_, node), labels_[row]);
      for (const Edge* edge : callees[row]) out += EdgeLine(*edge, edge->callee, node);
      out += rule;
    }
    return has_rows || !pattern ? out + Caveats(graph_) : "";
  }

 private:
  static constexpr std::string_view kColumns = "      flat  flat%   sum%        cum   cum%";

  std::string Introduction(const std::string& trimming) const {
    int64_t shown = 0;
    for (const Index row : rows_) shown += graph_.nodes[row].flat;
    return fmt::format("{}Showing nodes accounting for {}, {} of {} total\n{}", Heading(view_),
                       Scaled(view_, shown), GoPercent(shown, view_.GoWhole()),
                       Scaled(view_, view_.GoWhole()), trimming);
  }

  std::string Values(const Node& node, int64_t& sum) const {
    sum += node.flat;
    const int64_t whole = view_.GoWhole();
    return fmt::format("{:>10} {:>6} {:>6} {:>10} {:>6}", Scaled(view_, node.flat),
                       GoPercent(node.flat, whole), GoPercent(sum, whole), Scaled(view_, node.cum),
                       GoPercent(node.cum, whole));
  }

  std::vector<std::string_view> InlineMarks() const {
    std::vector<std::string_view> marks(labels_.size());
    if (view_.has_calls || view_.options.granularity == Granularity::kFiles) return marks;
    std::vector<int> kinds(marks.size());
    for (Index frame = 0; frame < view_.frames.size(); ++frame) {
      const Index node = graph_.node_of[frame];
      kinds[node] |= view_.frames[frame].is_inlined ? 1 : 2;
      marks[node] = kinds[node] == 1 ? " (inline)" : kinds[node] == 3 ? " (partial-inline)" : "";
    }
    return marks;
  }

  std::vector<const Edge*> SortedEdges() const {
    std::vector<const Edge*> edges;
    edges.reserve(graph_.edges.size());
    for (const Edge& edge : graph_.edges) edges.push_back(&edge);
    const auto weight = [](const Edge* edge) {
      return std::pair(std::abs(edge->cum), std::abs(edge->calls.value_or(0)));
    };
    std::stable_sort(edges.begin(), edges.end(),
                     [&](const Edge* a, const Edge* b) { return weight(a) > weight(b); });
    return edges;
  }

  std::string EdgeLine(const Edge& edge, Index other, const Node& node) const {
    if (other == kNone) return LinesWithoutCaller(edge, node);
    std::string name = labels_[other];
    if (edge.is_inlined) name += " (inline)";
    if (edge.is_indirect) name += " (through code that is not instrumented)";
    std::string out = FlowLine(edge, node, name);
    const auto sites = sites_.find({edge.caller, edge.callee});
    if (sites == sites_.end() || !edge.calls) return out;
    for (const SiteFlow* site : sites->second) {
      if (site->line == 0 && sites->second.size() == 1) break;
      const std::string_view file = BaseName(view_.profile.files[site->file]);
      out += FlowLine(*site, node,
                      site->line == 0 ? "  at a line that is not known"
                                      : fmt::format("  at {}:{}", Printable(file), site->line));
    }
    return out;
  }

  // A thread's first function may also have calls from an unknown caller.
  std::string LinesWithoutCaller(const Flow& flow, const Node& node) const {
    if (!node.has_unknown_callers) return FlowLine(flow, node, "(root)");
    Flow as_root = flow, unknown{kNone, flow.callee};
    unknown.calls = node.calls_from_unknown;
    as_root.calls = flow.calls.value_or(0) - node.calls_from_unknown;
    if (as_root.calls == 0) return FlowLine(flow, node, "(unknown caller)");
    return FlowLine(as_root, node, "(root)") + FlowLine(unknown, node, "(unknown caller)");
  }

  std::string FlowLine(const Flow& flow, const Node& node, const std::string& name) const {
    const Node& callee = graph_.nodes[flow.callee];
    std::string calls;
    if (view_.has_calls) {
      // The samples of calls from an unknown caller are on the edges of the real ones.
      const bool has_time = flow.caller != kNone || !callee.has_unknown_callers;
      calls = fmt::format(" {:>12} {:>10} {:>10}",
                          callee.calls && !flow.calls ? "unknown" : CallCount(view_, flow.calls),
                          "", has_time ? TimePerCall(view_, flow.whole_cum, flow.calls) : "-");
      calls.resize(std::max(calls.size(), CallTitles(view_).size()), ' ');
    }
    return fmt::format("{:>50} {:>6}{} |   {}\n", Scaled(view_, flow.cum),
                       GoPercent(flow.cum, node.cum), calls, name);
  }

  const View& view_;
  const Graph graph_;
  const std::vector<std::string> labels_;
  std::vector<Index> rows_;
  std::map<std::pair<Index, Index>, std::vector<const SiteFlow*>> sites_;
};

}  // namespace

std::string TopReport(const View& view) { return Table(view, false).Top(); }

std::string TreeReport(const View& view) { return Table(view, true).Tree(Pattern("", "")); }

std::string PeekReport(const View& view, const std::string& pattern) {
  const bool has_sites = view.has_calls && view.options.granularity < Granularity::kLines;
  return Table(view, true, has_sites).Tree(Pattern(pattern, "--peek"));
}

std::string TracesReport(const View& view) {
  const Graph graph(view, {.granularity = view.options.granularity});
  const std::vector<std::string> labels = graph.Labels();
  const std::string rule = "-----------+" + std::string(55, '-') + "\n";
  std::string out = Heading(view) + rule;
  for (const Stack& stack : view.stacks) {
    for (const Label& label : view.profile.label_sets[view.profile.samples[stack.sample].labels]) {
      out += fmt::format("{:>10}:  {}\n", Printable(label.key), LabelValue(label));
    }
    std::string value = Scaled(view, stack.value);
    for (const Index frame : stack.frames) {
      const Index node = graph.node_of[frame];
      out += fmt::format("{:>10}   {}{}\n", std::exchange(value, ""),
                         graph.nodes[node].is_shown ? labels[node] : Printable(graph.Name(node)),
                         view.frames[frame].is_inlined ? " (inline)" : "");
    }
    out += rule;
  }
  return out;
}

std::string CommentsReport(const View& view) {
  std::string out;
  for (const std::string& comment : view.profile.comments) out += Printable(comment) + "\n";
  for (const auto& [reason, count] : view.profile.lost) {
    out += fmt::format("lost {} {}\n", count, Printable(reason));
  }
  return out;
}

}  // namespace tally::pprof
