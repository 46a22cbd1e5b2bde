// The values of functions line by line, for every listing.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/source_files.h"

namespace tally::pprof {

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

// Such as "1000 calls (250 ns self / 1 us total per call)"; empty if it is not instrumented.
std::string CallSummary(const Graph& graph, Index node);

}  // namespace tally::pprof
