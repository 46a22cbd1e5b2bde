// The one place where stacks and calls are added up.
#pragma once

#include "tools/pprof/report/graph.h"

namespace tally::pprof {

// Gives the graph's nodes their figures, and makes its edges, lines and sites.
void AddUp(const Part& part, Graph& graph);

}  // namespace tally::pprof
