// How many calls were made below a function, from the counts of a graph's edges.
//
// That is exact unless a function on the way is also called from elsewhere. The calls below such a
// one are shared in proportion to the calls into it, and the result is marked as an estimate.
#pragma once

#include <vector>

#include "tools/pprof/report/graph.h"

namespace tally::pprof {

struct Work {
  double calls = 0;
  bool is_exact = true;
};

class CallWork {
 public:
  enum class Side { kBefore, kAfter };
  // The graph is of a comparison, and has its edges, the unchanged ones too.
  CallWork(const Graph& graph, Side side);

  // Functions that call each other in a circle have one figure.
  Work Below(Index node) const { return below_[group_of_[node]]; }
  // With the calls of these nodes themselves.
  Work Within(const std::vector<bool>& nodes) const;
  // These nodes, and all that they lead to.
  std::vector<bool> Reach(std::vector<bool> nodes) const;

 private:
  struct Call {
    Index callee;
    double count;
  };

  void FindGroups();

  std::vector<std::vector<Call>> calls_from_;  // By node.
  std::vector<double> calls_to_;
  std::vector<double> hidden_calls_;  // What --own has charged to each.
  // A group is a circle of recursion, or a node alone. Callees' groups come first.
  std::vector<Index> group_of_;
  std::vector<std::vector<Index>> groups_;
  std::vector<double> entries_;  // The calls into each group from outside it.
  std::vector<Work> below_;
};

}  // namespace tally::pprof
