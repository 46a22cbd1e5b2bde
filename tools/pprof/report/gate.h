// Fails a change whose calls have grown.
#pragma once

#include <optional>
#include <string>

#include "tools/pprof/report/view.h"

namespace tally::pprof {

// Each is the option of the same name; the limits are percentages.
struct GateOptions {
  bool IsOn() const { return max_call_growth || max_work_growth || max_total_growth; }

  std::optional<double> max_call_growth;
  std::optional<double> max_work_growth;
  std::optional<double> max_total_growth;
  std::string subtree;
  int64_t min_calls = 0;
};

struct Growth {
  std::string text;
  bool is_too_much = false;
};

// Fails unless the view compares two profiles that have calls, and its filters leave some.
Growth CheckGrowth(const View& view, const GateOptions& options);

}  // namespace tally::pprof
