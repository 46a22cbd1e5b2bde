// Explains a report whose heavy rows are mere addresses.
#include <algorithm>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {

std::string NamelessCodeHint(const Profile& profile) {
  const bool is_heap = profile.IsHeap();
  const std::string_view program = profile.Program();
  std::map<std::string_view, int64_t> by_file;
  int64_t total = 0;
  for (size_t i = 0; i < profile.samples.size(); ++i) {
    const auto stack = profile.Stack(profile.samples[i]);
    const int64_t value = std::max<int64_t>(0, profile.Value(i, profile.default_type));
    total += value;
    if (stack.empty()) continue;
    const Location& leaf = profile.locations[stack.front()];
    if (leaf.mapping == kNone) continue;
    const std::string_view file = profile.mappings[leaf.mapping].file;
    // Any small heap is mostly libstdc++'s nameless reserve for exceptions.
    if (is_heap && file != program) continue;
    if (IsAddressName(profile.functions[leaf.lines.front().function].name)) {
      by_file[file] += value;
    }
  }
  by_file.erase("");
  const auto most =
      std::ranges::max_element(by_file, {}, [](const auto& entry) { return entry.second; });
  if (most == by_file.end() || most->second <= total / 4) return "";
  return fmt::format(
      "code without names in {} has {} of the profile; the unstripped file or its debug package "
      "would name it",
      Printable(BaseName(most->first)), Percent(most->second, total));
}

}  // namespace tally::pprof
