// --text
#include <algorithm>

#include "tools/pprof/base/error.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

std::string StacksSection(const View& view, const PlainUnits& units) {
  std::string out = "Stacks:\n\n";
  // As from gperftools: in MB, most single stacks would be 0.0.
  const bool is_in_bytes = units.name() == "MB" && view.options.divide_by == 1;
  for (const Stack& stack : view.stacks) {
    std::string lead = is_in_bytes ? std::to_string(stack.value) : units.Format(stack.value);
    for (const Index index : stack.frames) {
      const Frame& frame = view.frames[index];
      out += fmt::format("{:<8} ({:016x}) {}:{}:{}\n", std::exchange(lead, ""),
                         view.profile.locations[frame.location].address,
                         frame.file == 0 ? "??" : Printable(view.profile.files[frame.file]),
                         frame.line, Printable(view.FunctionOf(index).name));
    }
    out += "\n";
  }
  return out;
}

}  // namespace

std::string TotalLine(const View& view) {
  const std::string total = PlainUnits(view).WithUnit(view.total);
  if (!view.has_calls || view.type == view.profile.CallsType()) {
    return view.total == 0 ? "" : fmt::format("Total: {}\n", total);
  }
  return fmt::format("Total: {}, {} calls\n", total, CallCount(view, view.total_calls));
}

std::string FilterLines(const View& view) {
  const PlainUnits units(view);
  const auto line = [&](std::string_view verb, const std::string& pattern, int64_t left) {
    if (pattern.empty()) return std::string();
    return fmt::format("After {} '{}': {} of {} ({})\n", verb, Printable(pattern),
                       units.WithUnit(left), units.Format(view.total), Percent(left, view.total));
  };
  return line("focusing on", view.options.focus, view.focused) +
         line("ignoring", view.options.ignore, view.selected);
}

std::string TextReport(const View& view, size_t max_rows) {
  const Graph graph(view, {.granularity = view.options.granularity, .separates_inlined = true});
  const std::vector<std::string> labels = graph.Labels();
  const PlainUnits units(view);
  std::string out = view.options.stacks ? StacksSection(view, units) : "";
  if (view.has_calls) {
    out += fmt::format("{:>8} {:>6} {:>6} {:>8} {:>6}{}  name\n", "flat", "flat%", "sum%", "cum",
                       "cum%", CallTitles(view));
  }
  std::vector<Index> rows = graph.Sorted(view.options.order, labels);
  rows.resize(std::min(rows.size(), max_rows));
  int64_t sum = 0;
  for (const Index row : rows) {
    const Node& node = graph.nodes[row];
    sum += node.flat;
    out += fmt::format("{:>8} {:>6} {:>6} {:>8} {:>6}{} {}\n", units.Format(node.flat),
                       Percent(node.flat, view.Whole()), Percent(sum, view.Whole()),
                       units.Format(node.cum), Percent(node.cum, view.Whole()),
                       view.has_calls ? CallColumns(graph, node) + " " : "", labels[row]);
  }
  return out + Caveats(graph);
}

}  // namespace tally::pprof
