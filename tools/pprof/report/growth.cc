// --max_call_growth
#include <algorithm>

#include "tools/pprof/base/error.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {

Growth CallGrowthReport(const View& view, double max_percent) {
  if (!view.has_calls) {
    Fail(
        "--max_call_growth needs calls in both profiles: compile with -finstrument-functions, or "
        "with tallyprof-cc");
  }
  if (!view.is_comparison) Fail("--max_call_growth needs a base with calls: --diff_base=OLD");
  const Graph graph(view, {});
  const std::vector<std::string> labels = graph.Labels();
  std::vector<Index> rows = graph.Sorted(Order::kCalls, labels);
  std::erase_if(rows, [&](Index row) {
    const Node& node = graph.nodes[row];
    const int64_t growth = node.calls.value_or(0);
    return growth <= 0 || node.base_calls + growth < view.options.min_calls ||
           100.0 * growth <= max_percent * node.base_calls;
  });
  if (rows.empty()) {
    return {fmt::format("No function's calls grew by more than {}%.\n", max_percent), false};
  }
  std::string out = fmt::format(
      "The calls of {} function{} grew by more than {}%:\n{:>12} {:>12} {:>10}  name\n",
      rows.size(), rows.size() == 1 ? "" : "s", max_percent, "before", "after", "growth");
  for (const Index row : rows) {
    const Node& node = graph.nodes[row];
    out += fmt::format("{:>12} {:>12} {:>10}  {}\n", node.base_calls, node.base_calls + *node.calls,
                       node.base_calls == 0 ? "new" : "+" + Percent(*node.calls, node.base_calls),
                       labels[row]);
  }
  return {out, true};
}

}  // namespace tally::pprof
