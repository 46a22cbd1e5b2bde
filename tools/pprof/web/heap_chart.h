// The heap over time, as the page draws it: HeapChartData in page/types.d.ts.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tools/pprof/report/graph.h"

namespace tally::pprof {

// The view is made with ValueUse::kAll, and its profile has a history. `names` is a graph of the
// same profile; the nodes that the chart needs become shown.
nlohmann::json HeapChart(const View& view, Graph& names);

}  // namespace tally::pprof
