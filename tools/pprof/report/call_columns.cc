// What tables say about calls: their columns, and the caveats below them.
#include "tools/pprof/base/error.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/paths.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {

std::string CallTitles(const View& view) {
  if (!view.has_calls) return "";
  return fmt::format(" {:>12} {:>10} {:>10}", "calls", view.is_comparison ? "before" : "self/call",
                     view.is_comparison ? "after" : "total/call");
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
  return fmt::format(" {:>12} {:>10} {:>10}", CallCount(view, node.calls), second, third);
}

std::string Caveats(const Graph& graph) {
  std::string out;
  if (CallsFollowPaths(graph.view)) {
    out += "Calls are those on the paths that --focus and --ignore keep, with recursion folded.\n";
  } else if (graph.view.has_calls && graph.view.SelectsStacks()) {
    out +=
        "Calls and times per call are those of the whole run: --focus and --ignore only choose the "
        "rows.\n";
  }
  int64_t unknown = 0;
  for (const Node& node : graph.nodes) unknown += node.is_shown ? node.calls_from_unknown : 0;
  if (graph.shape.has_edges && unknown != 0) {
    out += fmt::format(
        "The caller of {} calls is unknown. They are in their functions' counts, but on no edge.\n",
        unknown);
  }
  return out;
}

}  // namespace tally::pprof
