// Every report is a function from a view to text or bytes. None of them prints anything.
#pragma once

#include <cstdint>
#include <string>

#include "tools/pprof/report/view.h"

namespace tally::pprof {

// gperftools' table, with three more columns if there are calls.
std::string TextReport(const View& view, size_t max_rows = SIZE_MAX);
// Its first line; empty if there is nothing at all.
std::string TotalLine(const View& view);
std::string JsonReport(const View& view);

// Advice on what counting costs. The hint is empty unless the cost is high.
std::string OverheadHint(const Profile& profile);
std::string SuggestExcludes(const View& view);

}  // namespace tally::pprof
