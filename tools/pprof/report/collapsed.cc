// --collapsed
#include <algorithm>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/read/printed_names.h"
#include "tools/pprof/report/reports.h"

namespace tally::pprof {

std::string CollapsedReport(const View& view) {
  std::vector<std::string> names(view.profile.functions.size());
  std::map<std::string, int64_t> lines;
  for (const Stack& stack : view.stacks) {
    std::string line;
    for (auto index = stack.frames.rbegin(); index != stack.frames.rend(); ++index) {
      const Frame& frame = view.frames[*index];
      std::string& name = names[frame.function];
      if (name.empty()) {
        name = Printable(view.FunctionOf(*index).full_name);
        std::replace(name.begin(), name.end(), ';', ':');  // The format has no way to quote it.
      }
      if (!line.empty()) line += ';';
      line += name;
      if (frame.is_inlined) line += "[inline]";
    }
    lines[line.empty() ? std::string(kNoFrames) : std::move(line)] += stack.value;
  }
  std::string out;
  for (const auto& [line, value] : lines) {
    if (value != 0) out += fmt::format("{} {}\n", line, value);
  }
  return out;
}

}  // namespace tally::pprof
