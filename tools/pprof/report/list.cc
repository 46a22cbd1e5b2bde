// --list
#include <algorithm>

#include "tools/pprof/base/error.h"
#include "tools/pprof/report/annotation.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

constexpr int kContextLines = 5;

// A row for each function that one line was counted calling.
std::string CallRows(const Graph& graph, const std::vector<std::string>& labels, Index node,
                     Index file, int line) {
  const auto place = [](const SiteFlow& site) {
    return std::tuple(site.caller, site.file, site.line);
  };
  std::string out;
  const std::tuple wanted(node, file, line);
  for (auto at = std::ranges::lower_bound(graph.sites, wanted, {}, place);
       at != graph.sites.end() && place(*at) == wanted; ++at) {
    const SiteFlow& site = *at;
    if (!site.calls) continue;
    out += fmt::format("{:20}=> {} call{} of {}{}\n", "", CallCount(graph.view, site.calls),
                       site.calls == 1 ? "" : "s", labels[site.callee],
                       line == 0 ? ", from a line that is not known" : "");
  }
  return out;
}

std::string ListFile(const Graph& graph, const std::vector<std::string>& labels,
                     const Annotation& annotation, Index file, SourceFiles& sources) {
  const PlainUnits units(graph.view);
  const std::string& path = graph.view.profile.files[file];
  const std::map<int, Cost>& costs = annotation.lines.at(file);
  const auto row = [&](int number) {
    const auto entry = costs.find(number);
    const Cost cost = entry == costs.end() ? Cost() : entry->second;
    return fmt::format("{:>6} {:>6} {:4}: {}\n", units.OrDot(cost.flat), units.OrDot(cost.cum),
                       number, SourceText(sources.Line(path, number))) +
           CallRows(graph, labels, annotation.node, file, number);
  };
  std::string out = fmt::format(
      "ROUTINE ====================== {} in {}\n{:>6} {:>6} Total {} (flat / cumulative)\n",
      annotation.label, file == 0 ? "??" : Printable(path), units.Format(annotation.total.flat),
      units.Format(annotation.total.cum), units.name());
  if (const std::string calls = CallSummary(graph, annotation.node); !calls.empty())
    out += calls + "\n";
  const int line_count = std::ssize(sources.Lines(path));
  if (line_count == 0) {
    out += file == 0 ? "(no line numbers: compile with -g)\n"
                     : "(source not found: try --source_path)\n";
  }
  // Lines that the file lacks are still shown: line 0, or all of them if it has changed.
  auto beyond = costs.begin();
  for (; beyond != costs.end() && beyond->first < 1; ++beyond)
    out += file == 0 || beyond->second.cum == 0
               ? CallRows(graph, labels, annotation.node, file, beyond->first)
               : row(beyond->first);
  if (const auto [first, last] = Extent(graph, annotation, file, sources); first <= last) {
    const int end = std::min(line_count, last + kContextLines);
    for (int number = std::max(1, first - kContextLines); number <= end; ++number) {
      out += (number == first ? "---\n" : "") + row(number) + (number == last ? "---\n" : "");
    }
  }
  for (beyond = costs.upper_bound(line_count); beyond != costs.end(); ++beyond)
    out += row(beyond->first);
  return out;
}

}  // namespace

std::string ListReport(const View& view, const std::string& pattern) {
  const Graph graph(
      view,
      {.has_edges = view.has_calls, .lines = LineDetail::kLines, .has_sites = view.has_calls});
  const std::vector<std::string> labels = graph.Labels();
  SourceFiles sources(view.options, &view.profile);
  std::string out;
  for (const Annotation& annotation : Annotate(graph, pattern)) {
    for (const auto& [file, costs] : annotation.lines)
      out += ListFile(graph, labels, annotation, file, sources);
  }
  return out.empty() ? out : out + Caveats(graph);
}

}  // namespace tally::pprof
