#pragma once

#include "tools/plugins/common/table.h"
#include "tools/plugins/gcc/gcc.h"

namespace tally::plugins::gcc {

// Before any optimisation: marks the function's start and its calls.
void PlaceMarks(function* body);

// After inlining, and before the loop optimisers: turns the marks into counters and entries.
void PlaceCounters(function* body, Table& table, bool may_use_registers);

// Once tail calls are chosen: gives real calls their markers.
void PlaceMarkers(function* body, Table& table);

// The function's mark if only its callers count it. Else empty.
std::string_view MarkIfCountedByCallers(cgraph_node* node);

// What a direct call leads to, behind any alias; else null.
cgraph_node* CalleeOf(const gimple* call);

}  // namespace tally::plugins::gcc
