// pprof's reports, made in this process.
#pragma once

#include <string>
#include <vector>

#include "tools/pprof/profile/profile.h"
#include "tools/pprof/report/options.h"

namespace tally::launcher {

struct Table {
  std::string text;
  std::string warnings;
};

enum class Layout { kFunctions, kStates, kLocks, kTimeline };

// Each sums the profiles, of which there is at least one. A program that has gone since, or has
// been rebuilt, costs only the names of its own functions.
Table TextOfSum(std::vector<pprof::Profile> profiles, const pprof::ReportOptions& options,
                Layout layout);
std::string ProtoOfSum(std::vector<pprof::Profile> profiles);

// As `pprof --symbols`.
std::string NamesOfAddresses(std::string_view input, const std::string& program);

}  // namespace tally::launcher
