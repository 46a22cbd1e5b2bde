// The sums of a view: a node for each function (or line, or file), and an edge for each pair of
// caller and callee.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/pprof/report/view.h"

namespace tally::pprof {

struct Node {
  Index frame;              // The first of the view's frames that belong to it.
  bool is_inlined = false;  // Holds only inlined copies, apart from the function's own node.
  bool is_shown = false;    // Has a value or calls, and passes the filters.
  int64_t flat = 0;
  int64_t cum = 0;  // Recursion counts once for each stack.
  // As if there were no --focus and --ignore, so that they can be divided by the calls.
  int64_t whole_flat = 0;
  int64_t whole_cum = 0;
  std::optional<int64_t> calls{};  // None if it is not instrumented.
  int64_t base_calls = 0;          // In a comparison, where `calls` is the change.
  int64_t calls_from_unknown = 0;  // Without those that it received as a root.
};

struct Edge {
  Index caller;  // kNone for the calls of a root, and for those from an unknown caller.
  Index callee;
  int64_t cum = 0;
  int64_t whole_cum = 0;
  std::optional<int64_t> calls{};  // Only if it is exact.
  bool is_inlined = true;          // In every sample, and there is at least one.
  // Counted across code that is not instrumented, and never sampled as a direct call. Its value
  // is also on the edges of that code.
  bool is_indirect = false;
};

struct GraphShape {
  Granularity granularity = Granularity::kFunctions;
  bool has_edges = false;
  // Gives inlined copies nodes of their own, as gperftools does. Not if there are calls.
  bool separates_inlined = false;
};

class Graph {
 public:
  Graph(const View& view, GraphShape shape);

  const View& view;
  const GraphShape shape;
  std::vector<Node> nodes;
  std::vector<Edge> edges;     // Only between nodes that are shown.
  std::vector<Index> node_of;  // By frame.

  // The short name, which several nodes may share.
  std::string Name(Index node) const;
  // For each shown node, a name on one line that tells it from the others.
  std::vector<std::string> Labels() const;
  // The shown nodes, largest first.
  std::vector<Index> Sorted(Order order, const std::vector<std::string>& labels) const;

 private:
  class EdgeTable;
  void MakeNodes();
  void AddCalls(EdgeTable& table);
  void AddStacks(EdgeTable& table);
  void ShowCalledNodes();
};

// The three columns that calls add to a table, each after a space; nothing if there are no calls.
// In a comparison, the times per call give way to the two counts.
std::string CallTitles(const View& view);
std::string CallColumns(const Graph& graph, const Node& node);

// Lines on what the counts of a report do not say; usually none.
std::string Caveats(const Graph& graph);

}  // namespace tally::pprof
