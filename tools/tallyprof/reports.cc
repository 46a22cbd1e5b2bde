#include "tools/tallyprof/reports.h"

#include <algorithm>

#include "tools/pprof/base/error.h"
#include "tools/pprof/profile/merge.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/states.h"
#include "tools/pprof/symbols/address_list.h"
#include "tools/pprof/symbols/symbolizer.h"

namespace tally::launcher {
namespace {

using pprof::Profile, pprof::ValueUse, pprof::View;

Profile Sum(std::vector<Profile>& profiles, bool with_lines) {
  pprof::Binaries binaries({});
  for (Profile& profile : profiles) {
    Symbolize(profile, binaries, {.program = "", .needs_program = false, .lines = with_lines});
    profile.CheckLimits();
    if (&profile != &profiles.front()) {
      Merge(profiles.front(), std::exchange(profile, {}), pprof::MergeMode::kAdd);
    }
  }
  return std::move(profiles.front());
}

}  // namespace

Table TextOfSum(std::vector<Profile> profiles, const pprof::ReportOptions& options, Layout layout) {
  const pprof::HeldWarnings warnings;
  const Profile sum = Sum(profiles, layout == Layout::kLocks || layout == Layout::kTimeline);
  WarnOfFlaws(sum);
  if (layout == Layout::kLocks)
    return {pprof::LocksReport({sum, options, ValueUse::kAll}), warnings.text()};
  if (layout == Layout::kTimeline)
    return {pprof::TimelineReport({sum, options, ValueUse::kAll}), warnings.text()};
  const View view(sum, options, ValueUse::kSamples);
  // With CPUPROFILE_REALTIME there are none.
  if (layout == Layout::kStates && std::ranges::max(StatesOfLabels(sum)) != 0) {
    return {StatesReport(view), warnings.text()};
  }
  return {TotalLine(view) + TextReport(view), warnings.text()};
}

// Warnings are dropped here and below: standard error is the program's.
std::string ProtoOfSum(std::vector<Profile> profiles) {
  const pprof::HeldWarnings warnings;
  // The processes ran side by side, and Parca divides by the duration.
  const int64_t duration =
      std::ranges::max_element(profiles, {}, &Profile::duration_nanos)->duration_nanos;
  Profile sum = Sum(profiles, true);
  sum.duration_nanos = duration;
  const pprof::ReportOptions options;
  return ProtoReport(View(sum, options, ValueUse::kAll));
}

std::string NamesOfAddresses(std::string_view input, const std::string& program) {
  const pprof::HeldWarnings warnings;
  pprof::Binaries binaries({});
  return pprof::NameAddresses(input, program, binaries, false);
}

}  // namespace tally::launcher
