// Sums by label: --threads and --tags.
#include <algorithm>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

struct Sums {
  int64_t value = 0;
  int64_t calls = 0;
};

std::vector<Sums> SumsByLabelSet(const View& view) {
  std::vector<Sums> sums(view.profile.label_sets.size());
  const auto of = [&](const Stack& stack) -> Sums& {
    return sums[view.profile.samples[stack.sample].labels];
  };
  for (const Stack& stack : view.stacks) of(stack).value += stack.value;
  for (const Stack& call : view.calls) of(call).calls += call.value;
  for (const Stack& call : view.hidden_calls) of(call).calls += call.value;
  return sums;
}

std::vector<std::pair<std::string, Sums>> LargestFirst(const std::map<std::string, Sums>& by_name) {
  std::vector<std::pair<std::string, Sums>> rows(by_name.begin(), by_name.end());
  const auto size = [](const Sums& sums) {
    return std::pair(std::abs(sums.value), std::abs(sums.calls));
  };
  std::stable_sort(rows.begin(), rows.end(),
                   [&](const auto& a, const auto& b) { return size(a.second) > size(b.second); });
  std::erase_if(rows,
                [](const auto& row) { return row.second.value == 0 && row.second.calls == 0; });
  return rows;
}

}  // namespace

std::string ThreadsReport(const View& view) {
  const std::vector<Sums> sums = SumsByLabelSet(view);
  std::map<std::string, Sums> threads;
  for (Index set = 0; set < sums.size(); ++set) {
    Sums& thread = threads[Printable(view.profile.LabelText(set, kThreadLabel))];
    thread.value += sums[set].value;
    thread.calls += sums[set].calls;
  }
  if (threads.size() == 1 && threads.contains("") && view.total != 0) {
    Fail("the profile has no thread names: record it with CPUPROFILE_FORMAT=proto");
  }
  std::string out = fmt::format("{:>10} {:>6} {:>12}  thread\n", Printable(view.value_type().name),
                                "share", "calls");
  for (const auto& [name, thread] : LargestFirst(threads)) {
    out += fmt::format("{:>10} {:>6} {:>12}  {}\n", Scaled(view, thread.value),
                       Percent(thread.value, view.Whole()),
                       view.has_calls ? CallCount(view, thread.calls) : "-",
                       name.empty() ? "(no thread)" : name);
  }
  if (view.has_calls && view.SelectsStacks() && !view.calls_follow_paths) {
    out += "Calls are those of the whole run: --focus and --ignore apply only to the samples.\n";
  }
  return out;
}

std::string TagsReport(const View& view) {
  const std::vector<Sums> sums = SumsByLabelSet(view);
  std::map<std::string, std::map<std::string, Sums>> keys;
  for (Index set = 0; set < sums.size(); ++set) {
    for (const Label& label : view.profile.label_sets[set]) {
      keys[Printable(label.key)][LabelValue(label)].value += sums[set].value;
    }
  }
  std::string out;
  for (const auto& [key, values] : keys) {
    int64_t total = 0;
    for (const auto& [text, sum] : values) total += sum.value;
    out += fmt::format(" {}: Total {}\n", key, Scaled(view, total));
    for (const auto& [text, sum] : LargestFirst(values)) {
      out += fmt::format("{:>12} ({:>7}): {}\n", Scaled(view, sum.value),
                         Percent(sum.value, total, 2), text);
    }
    out += "\n";
  }
  return out;
}

}  // namespace tally::pprof
