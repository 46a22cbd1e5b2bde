// The source that goes into the page: the lines of the profile's functions, and never whole files.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/pprof/report/graph.h"

namespace tally::pprof {

// doc/web.md states this figure.
constexpr size_t kMaxExcerptBytes = 16 << 20;

// A line that has a figure.
struct Place {
  Index node;
  Index file;
  int line;
};

struct SourceExcerpts {
  // By file, runs of lines by the number of their first. A file that was not found has none.
  std::map<Index, std::map<int, std::string>> files;
  std::vector<int> last_lines;  // By node: where its function ends; 0 if that is not known.
  bool is_cut_short = false;
};

// Takes `nodes` in their order until the limit is reached.
SourceExcerpts ReadExcerpts(const Graph& graph, std::span<const Index> nodes,
                            std::span<const Place> places);

}  // namespace tally::pprof
