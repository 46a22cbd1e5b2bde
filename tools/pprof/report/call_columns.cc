// What tables say about calls: their columns, and the caveats below them.
#include <algorithm>

#include "tools/pprof/base/error.h"
#include "tools/pprof/profile/merge.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {

std::string CallTitles(const View& view) {
  if (!view.has_calls) return "";
  return fmt::format(" {:>12} {:>10} {:>10}", "calls", view.is_comparison ? "before" : "self/call",
                     view.is_comparison ? "after" : "total/call") +
         (view.options.own ? fmt::format(" {:>12}", "lib calls") : "");
}

std::string CallColumns(const Graph& graph, const Node& node) {
  const View& view = graph.view;
  if (!view.has_calls) return "";
  std::string second = "-", third = "-";
  if (view.is_comparison && node.calls) {
    second = std::to_string(node.base_calls);
    third = std::to_string(node.base_calls + *node.calls);
  } else if (graph.shape.granularity < Granularity::kLines) {
    second = TimePerCall(view, node.whole_flat, node.calls);
    third = TimePerCall(view, node.whole_cum, node.calls);
  }
  return fmt::format(" {:>12} {:>10} {:>10}", CallCount(view, node.calls), second, third) +
         (view.options.own ? fmt::format(" {:>12}", CallCount(view, node.hidden_calls)) : "");
}

std::string Caveats(const Graph& graph) {
  std::string out;
  if (graph.view.calls_follow_paths) {
    out += "Calls are those on the paths that --focus and --ignore keep, with recursion folded.\n";
  } else if (graph.view.has_calls && graph.view.SelectsStacks()) {
    out +=
        "Calls and times per call are those of the whole run: --focus and --ignore only choose the "
        "rows.\n";
  }
  if (graph.view.keeps_uncut) {
    out += "--show_from and --prune_from change neither the calls nor the times per call.\n";
  }
  int64_t unknown = 0;
  for (const Node& node : graph.nodes) {
    // In a comparison, those of both profiles.
    if (node.is_shown)
      unknown += std::abs(node.calls_from_unknown + 2 * node.base_calls_from_unknown);
  }
  if (graph.shape.has_edges && unknown != 0) {
    out += fmt::format(
        "The caller of {} calls is unknown. They are in their functions' counts, but on no edge.\n",
        unknown);
    if (graph.view.options.own) {
      out += "With --own, that includes calls through library code that several functions share.\n";
    }
  }
  const bool has_lines =
      graph.shape.lines != LineDetail::kNone || graph.shape.granularity >= Granularity::kLines;
  if (has_lines && std::ranges::count(graph.view.profile.comments, kByFunctionNote) != 0) {
    out += fmt::format("{}\n", kByFunctionNote);
  }
  return out;
}

}  // namespace tally::pprof
