// The values of functions line by line, for every listing.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/source_files.h"

namespace tally::pprof {

// One function's part of a graph that has lines.
struct Annotation {
  Index node;
  std::string label;
  Cost total{};
  std::map<Index, std::map<int, Cost>> lines{};  // By file, then by line.
  // By location, if the graph has instructions. Only those in its own, not inlined, code.
  std::map<Index, Cost> locations{};
};

// For the shown nodes whose name `pattern` finds, in order of name. The graph must be of functions.
// In instructions, and as in gperftools without calls, inlined code is flat on the line of its
// call.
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
