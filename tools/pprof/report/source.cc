#include "tools/pprof/report/source.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "tools/pprof/profile/error.h"
#include "tools/pprof/profile/strings.h"
#include "tools/pprof/report/pattern.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

constexpr off_t kMaxSourceBytes = 64 << 20;
constexpr int kContextLines = 5;

bool IsSource(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
         status.st_size <= kMaxSourceBytes;
}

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

std::string ListFile(const Graph& graph, const Annotation& annotation, Index file,
                     SourceFiles& sources) {
  const PlainUnits units(graph.view);
  const std::string& path = graph.view.profile.files[file];
  const std::map<int, Cost>& costs = annotation.lines.at(file);
  const auto row = [&](int number) {
    const auto entry = costs.find(number);
    const Cost cost = entry == costs.end() ? Cost() : entry->second;
    return fmt::format("{:>6} {:>6} {:4}: {}\n", units.OrDot(cost.flat), units.OrDot(cost.cum),
                       number, SourceText(sources.Line(path, number)));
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
    out += file == 0 ? "" : row(beyond->first);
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

std::string SourceText(std::string_view line) {
  std::string text = Printable(TakeUntil(line, '\t'));
  while (!line.empty()) text += '\t' + Printable(TakeUntil(line, '\t'));
  return text;
}

SourceFiles::SourceFiles(const ReportOptions& options)
    : folders_(Split(options.source_path.empty() ? "." : options.source_path, ':')),
      trimmed_(Split(options.trim_path, ':')) {}

const std::vector<std::string>& SourceFiles::Lines(const std::string& path) {
  const auto [entry, is_new] = files_.try_emplace(path);
  if (!is_new || path.empty()) return entry->second;
  std::string_view rest = path;
  for (const std::string& prefix : trimmed_) Consume(rest, prefix);
  std::vector<std::string> candidates = {std::string(rest)};
  for (; !rest.empty(); TakeUntil(rest, '/')) {
    for (const std::string& folder : folders_)
      candidates.push_back(fmt::format("{}/{}", folder, rest));
  }
  const auto found = std::find_if(candidates.begin(), candidates.end(), IsSource);
  std::ifstream file(found != candidates.end() ? *found : "");
  for (std::string line; std::getline(file, line);) {
    std::string_view text = line;
    if (entry->second.empty()) Consume(text, "\xef\xbb\xbf");
    entry->second.emplace_back(TakeLine(text));
  }
  return entry->second;
}

std::string_view SourceFiles::Line(const std::string& path, int number) {
  const std::vector<std::string>& lines = Lines(path);
  return number >= 1 && number <= std::ssize(lines) ? lines[number - 1] : std::string_view();
}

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

  std::unordered_map<const Cost*, const Stack*> last_stack;  // Recursion counts once.
  for (const Stack& stack : view.stacks) {
    bool is_flat = true;
    const auto charge = [&](Cost& cost) {
      if (std::exchange(last_stack[&cost], &stack) == &stack) return;
      cost.cum += stack.value;
      cost.flat += is_flat ? stack.value : 0;
    };
    for (const Index index : stack.frames) {
      const Frame& frame = view.frames[index];
      if (Annotation* annotation = of_node[graph.node_of[index]]) {
        charge(annotation->total);
        charge(annotation->lines[frame.file][frame.line]);
        if (!frame.is_inlined) charge(annotation->locations[frame.location]);
      }
      is_flat &= frame.is_inlined;
    }
  }
  // A function that was called but never sampled is listed too.
  for (const Stack& call : view.calls) {
    Annotation* annotation = of_node[graph.node_of[call.frames.front()]];
    if (annotation != nullptr)
      annotation->locations.try_emplace(view.frames[call.frames.front()].location);
  }
  for (Annotation& annotation : annotations) {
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

std::string ListReport(const View& view, const std::string& pattern) {
  const Graph graph(view, {});
  SourceFiles sources(view.options);
  std::string out;
  for (const Annotation& annotation : Annotate(graph, pattern)) {
    for (const auto& [file, costs] : annotation.lines)
      out += ListFile(graph, annotation, file, sources);
  }
  return out.empty() ? out : out + Caveats(graph);
}

}  // namespace tally::pprof
