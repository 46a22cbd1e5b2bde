// Source files, and the values of functions line by line.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/pprof/report/graph.h"

namespace tally::pprof {

// Reads each file once. Follows --source_path and --trim_path.
class SourceFiles {
 public:
  explicit SourceFiles(const ReportOptions& options);
  // Without line ends. Empty if the file is not found, or is not a regular file of at most 64 MiB.
  const std::vector<std::string>& Lines(const std::string& path);
  // Empty if there is no such line. The first is 1.
  std::string_view Line(const std::string& path, int number);

 private:
  const std::vector<std::string> folders_;
  const std::vector<std::string> trimmed_;
  std::map<std::string, std::vector<std::string>> files_;
};

// As Printable, but tabs stay.
std::string SourceText(std::string_view line);

struct Cost {
  int64_t flat = 0;
  int64_t cum = 0;
};

// One function's values. Code that is inlined in it counts as flat on the line of the call.
struct Annotation {
  Index node;
  std::string label;
  Cost total{};
  std::map<Index, std::map<int, Cost>> lines{};  // By file, then by line.
  std::map<Index, Cost> locations{};             // Only those in its own, not inlined, code.
};

// For the shown nodes whose name `pattern` finds, in order of name. The graph must be of functions.
std::vector<Annotation> Annotate(const Graph& graph, const std::string& pattern);

struct LineRange {
  int first;
  int last;
};
// The function's lines in one of its files: from its declaration to its closing brace.
LineRange Extent(const Graph& graph, const Annotation& annotation, Index file,
                 SourceFiles& sources);

// Such as "1000 calls, 250 ns self and 1 us in total for each"; empty if it is not instrumented.
std::string CallSummary(const Graph& graph, Index node);

}  // namespace tally::pprof
