// The figures of graphs, as lists of numbers that the page parses only when it shows them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "tools/pprof/report/graph.h"

namespace tally::pprof {

// With commas between them.
void AppendNumbers(std::string& out, std::span<const int64_t> numbers);

// Equal lists are kept once. So a table is a list of its columns, most of which it shares with the
// tables of other values and threads.
class FigureLists {
 public:
  // A list leaves out the zeros at its end, and list 0 is the empty one.
  FigureLists() { Add({}); }

  // These return the number of a list. page/model.js reads them in the same order.
  Index Add(std::span<const int64_t> numbers);
  Index AddSlice(const Graph& graph, const Part& part, Index caveats);

  // As PageData.lists.
  void AppendJson(std::string& out) const;

 private:
  template <typename Row, typename... Columns>
  Index AddTable(const std::vector<Row>& rows, Columns... columns);
  Index AddNodes(const Graph& graph);

  std::unordered_map<std::string, Index> numbers_;
  std::vector<const std::string*> lists_;
};

}  // namespace tally::pprof
