// The distinct stacks of all values and threads, in the form that the page reads.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/pprof/report/graph.h"

namespace tally::pprof {

// A frame without its address, which the page does not show.
struct Site {
  Index node;
  Index file;
  int line;
  bool is_inlined;
  std::strong_ordering operator<=>(const Site&) const = default;
};

class StackTable {
 public:
  // Stacks may come from any view that has the same frames as the graph's.
  explicit StackTable(const Graph& graph);

  // Adds a list of stacks, and returns its number. `thread_of` is by label set.
  size_t Add(std::span<const Stack> stacks, std::span<const Index> thread_of);

  // Numbers the stacks, and returns them as PageData.stacks. Nothing may be added afterwards.
  std::vector<int64_t> Finish();
  // A list as ValueData.rows, once the stacks have their numbers.
  std::vector<int64_t> Rows(size_t list) const;
  const std::vector<Site>& sites() const { return sites_; }

 private:
  struct Row {
    const Index* stack;
    Index thread;
    int64_t value;
    int64_t base;
  };

  const Graph& graph_;
  std::vector<Index> site_of_;  // By frame; kNone until a stack has it.
  std::vector<Site> sites_;
  std::map<Site, Index> site_numbers_;
  // By their sites, root first. In this order neighbours share the most.
  std::map<std::u32string, Index> stacks_;
  std::vector<std::vector<Row>> lists_;
};

}  // namespace tally::pprof
