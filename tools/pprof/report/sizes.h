// The sizes of the blocks that each stack has allocated.
#pragma once

#include <string>
#include <vector>

#include "tools/pprof/report/view.h"

namespace tally::pprof {

// For each label set, its range as in lib/format/size_ranges.h, or 0. Empty if none has one.
std::vector<Index> SizeRanges(const Profile& profile);

// --sizes
std::string SizesReport(const View& view);

}  // namespace tally::pprof
