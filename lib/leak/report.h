// Makes a check, and tells the user its outcome.
#pragma once

#include "lib/leak/check.h"

namespace tally::leak {

// What a report needs at most, for a few thousand stacks.
inline constexpr ptrdiff_t kBytesOfReport = 6 << 20;

enum class Outcome { kClean, kLeaks, kUnchecked };

// If there are leaks, it also writes them to a file. `leaked` gets their totals.
Outcome CheckAndReport(std::string_view name, const Query& query, bool names_frames,
                       heap::Counts& leaked);

void ReportUnchecked(std::string_view name, Problem problem);

}  // namespace tally::leak
