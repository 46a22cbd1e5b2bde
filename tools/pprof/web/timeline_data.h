// The timeline, as TimelineData in page/types.d.ts.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tools/pprof/report/graph.h"

namespace tally::pprof {

// The view must be made with ValueUse::kAll. Marks the functions that it uses as shown in `names`.
// `thread_of` is by label set.
nlohmann::json TimelineData(const View& view, Graph& names, std::span<const Index> thread_of);

}  // namespace tally::pprof
