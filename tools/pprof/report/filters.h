// Decides which frames and labels the options of a report keep.
#pragma once

#include <vector>

#include "tools/pprof/profile/profile.h"
#include "tools/pprof/report/options.h"
#include "tools/pprof/report/own_code.h"
#include "tools/pprof/report/pattern.h"

namespace tally::pprof {

struct FrameVerdict {
  bool is_focus = false;
  bool is_ignored = false;
  bool is_hidden = false;
  bool is_foreign = false;         // Hidden by --own.
  bool is_hidden_at_leaf = false;  // Hidden unless a frame that is shown lies below it.
  bool is_dropped = false;         // Vanishes with its callees.
  bool cuts_callees = false;
  bool cuts_callers = false;
};

class FrameFilter {
 public:
  FrameFilter(const Profile& profile, const ReportOptions& options);
  FrameVerdict Judge(const Location& location, const Line& line) const;

 private:
  const Profile& profile_;
  const bool is_heap_;
  const bool hides_profiler_;
  const Pattern focus_, ignore_, hide_, show_, show_from_, prune_from_, drop_, keep_;
  std::optional<OwnCode> own_code_;
};

// For each of the profile's label sets, whether it passes --state, --tagfocus and --tagignore.
std::vector<bool> SelectLabels(const Profile& profile, const ReportOptions& options);

}  // namespace tally::pprof
