#include "tools/pprof/web/source_excerpts.h"

#include <algorithm>
#include <set>

#include "tools/pprof/report/annotation.h"

namespace tally::pprof {
namespace {

constexpr int kContextLines = 2;  // As in page/source.js.

}  // namespace

SourceExcerpts ReadExcerpts(const Graph& graph, std::span<const Index> nodes,
                            std::span<const Place> places) {
  const std::vector<std::string>& paths = graph.view.profile.files;
  SourceFiles sources(graph.view.options);
  std::map<Index, std::set<int>> wanted;  // By file.
  size_t bytes = 0;
  const auto want = [&](Index file, int64_t first, int64_t last) {
    const std::vector<std::string>& lines = sources.Lines(paths[file]);
    std::set<int>& numbers = wanted[file];
    last = std::min(last, std::ssize(lines));
    for (int64_t number = std::max<int64_t>(first, 1); number <= last; ++number) {
      if (numbers.insert(number).second) bytes += lines[number - 1].size() + 1;
    }
  };

  std::vector<std::vector<Place>> places_of(graph.nodes.size());
  for (const Place& place : places) places_of[place.node].push_back(place);
  SourceExcerpts excerpts;
  excerpts.last_lines.resize(graph.nodes.size());
  for (const Index node : nodes) {
    excerpts.is_cut_short = bytes > kMaxExcerptBytes;
    if (excerpts.is_cut_short) break;
    const Function& function = graph.view.FunctionOf(graph.nodes[node].frame);
    const Annotation bare{.node = node, .label = "", .lines = {{function.file, {}}}};
    const auto [first, last] = Extent(graph, bare, function.file, sources);
    want(function.file, first - kContextLines, last);
    excerpts.last_lines[node] = last;
    for (const Place& place : places_of[node]) {
      const int64_t line = place.line;
      if (line <= 0 || (place.file == function.file && line >= first && line <= last)) continue;
      want(place.file, line - kContextLines, line + kContextLines);
    }
  }

  for (const auto& [file, numbers] : wanted) {
    std::map<int, std::string>& runs = excerpts.files[file];
    std::string* run = nullptr;
    for (const int number : numbers) {
      run = numbers.contains(number - 1) ? &run->append("\n") : &runs[number];
      *run += SourceText(sources.Line(paths[file], number));
    }
  }
  return excerpts;
}

}  // namespace tally::pprof
