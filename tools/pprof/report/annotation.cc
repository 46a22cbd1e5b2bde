#include "tools/pprof/report/annotation.h"

#include <algorithm>
#include <utility>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/pattern.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

// The line that closes the first brace opened at or after line `first`; 0 if there is none.
int ClosingLine(const std::vector<std::string>& lines, int first) {
  int depth = 0;
  bool in_comment = false;
  for (int number = first; number <= std::ssize(lines); ++number) {
    bool has_closed = false;
    for (std::string_view rest = lines[number - 1]; !rest.empty();) {
      if (Consume(rest, in_comment ? "*/" : "/*")) {
        in_comment = !in_comment;
        continue;
      }
      if (!in_comment && rest.starts_with("//")) break;
      const char c = rest.front();
      rest.remove_prefix(1);
      if (in_comment) continue;
      if (c == '"' || c == '\'') {
        size_t end = 0;
        while (end < rest.size() && rest[end] != c) end += rest[end] == '\\' ? 2 : 1;
        if (end < rest.size()) rest.remove_prefix(end + 1);
      }
      depth += (c == '{') - (c == '}');
      has_closed |= c == '}' || c == ';';
    }
    if (has_closed && depth <= 0) return number;
  }
  return 0;
}

}  // namespace

std::vector<Annotation> Annotate(const Graph& graph, const std::string& expression) {
  const View& view = graph.view;
  const Pattern pattern(expression.empty() ? "." : expression, "the functions to list");
  const std::vector<std::string> labels = graph.Labels();
  std::vector<Annotation> annotations;
  for (Index node = 0; node < labels.size(); ++node) {
    if (graph.nodes[node].is_shown &&
        (pattern.Finds(graph.Name(node)) || pattern.Finds(labels[node]))) {
      annotations.push_back({node, labels[node]});
    }
  }
  std::sort(annotations.begin(), annotations.end(),
            [](const Annotation& a, const Annotation& b) { return a.label < b.label; });
  std::vector<Annotation*> of_node(labels.size());
  for (Annotation& annotation : annotations) of_node[annotation.node] = &annotation;

  const bool has_instructions = graph.shape.lines == LineDetail::kInstructions;
  const auto listed = [&](Cost cost) {
    if (has_instructions || !view.has_calls) cost.flat = cost.flat_with_inlined;
    return cost;
  };
  for (const LineCost& line : graph.lines) {
    const Frame& frame = view.frames[line.frame];
    Annotation* annotation = of_node[line.node];
    if (annotation == nullptr) continue;
    if (!has_instructions) {
      annotation->lines[frame.file][frame.line] = listed(line);
    } else if (!frame.is_inlined) {
      annotation->locations.try_emplace(frame.location, listed(line));
    }
  }
  for (Annotation& annotation : annotations) {
    annotation.total = listed(graph.nodes[annotation.node]);
    if (annotation.lines.empty())
      annotation.lines[view.FunctionOf(graph.nodes[annotation.node].frame).file];
  }
  return annotations;
}

LineRange Extent(const Graph& graph, const Annotation& annotation, Index file,
                 SourceFiles& sources) {
  const std::vector<std::string>& lines = sources.Lines(graph.view.profile.files[file]);
  const Function& function = graph.view.FunctionOf(graph.nodes[annotation.node].frame);
  LineRange range{INT32_MAX, 0};
  const auto include = [&](int line) {
    if (line < 1 || line > std::ssize(lines)) return;
    range = {std::min(range.first, line), std::max(range.last, line)};
  };
  for (const auto& [line, cost] : annotation.lines.at(file)) include(line);
  if (function.file == file && function.line > 0) {
    include(function.line);
    include(ClosingLine(lines, function.line));
  }
  return range;
}

std::string CallSummary(const Graph& graph, Index index) {
  const Node& node = graph.nodes[index];
  if (!node.calls) return "";
  std::string count =
      fmt::format("{:>13} call{}", CallCount(graph.view, node.calls), *node.calls == 1 ? "" : "s");
  const std::string self = TimePerCall(graph.view, node.whole_flat, node.calls);
  if (self == "-") return count;
  return fmt::format("{} ({} self / {} total per call)", count, self,
                     TimePerCall(graph.view, node.whole_cum, node.calls));
}

}  // namespace tally::pprof
