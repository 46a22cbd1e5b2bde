// The distinct stacks of all values and threads, in the form that the page reads.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/pprof/report/graph.h"

namespace tally::pprof {

// A stack is a list of nodes, so all graphs must number theirs alike.
class StackTable {
 public:
  // Adds stacks of a graph's view as a list, and returns its number. `thread_of` is by label set;
  // any other grouping of those serves as well.
  size_t Add(const Graph& graph, std::span<const Stack> stacks, std::span<const Index> thread_of);

  // Numbers the stacks, and returns them as PageData.stacks. Nothing may be added afterwards.
  std::vector<int64_t> Finish();
  // A list as the columns of FiguresData.rows, once the stacks have their numbers.
  std::array<std::vector<int64_t>, 4> Rows(size_t list) const;

 private:
  struct Row {
    const Index* stack;
    Index thread;
    int64_t value;
    int64_t base;
  };

  // By their nodes, root first. In this order neighbours share the most.
  std::map<std::u32string, Index> stacks_;
  std::vector<std::vector<Row>> lists_;
};

}  // namespace tally::pprof
