// Every figure of a view: by function (or line, or file), by pair of caller and callee, by line and
// by call site. Outputs draw these, and sum nothing themselves.
//
// A stack counts once in each figure, however often recursion repeats its frames. In a comparison a
// figure is the change, and its base_ twin is what the base had.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/pprof/report/view.h"

namespace tally::pprof {

// The value of a stretch of code.
struct Cost {
  int64_t flat = 0;
  int64_t cum = 0;
  int64_t base_flat = 0;
  int64_t base_cum = 0;
  int64_t flat_with_inlined = 0;  // With the code that was inlined there. Needs the graph's lines.
};

struct Node : Cost {
  Index frame = kNone;      // The first of the view's frames that belong to it.
  bool is_inlined = false;  // Holds only inlined copies, apart from the function's own node.
  bool is_shown = false;    // Has a value or calls, and passes the filters.
  bool has_unknown_callers = false;
  // As if no filter chose or cut stacks, so that they can be divided by the calls.
  int64_t whole_flat = 0;
  int64_t whole_cum = 0;
  std::optional<int64_t> calls{};  // None if it is not instrumented.
  int64_t base_calls = 0;
  int64_t calls_from_unknown = 0;  // Without those that it received as a root.
  int64_t base_calls_from_unknown = 0;
  int64_t hidden_calls = 0;  // Of the hidden functions that it is the nearest shown caller of.
  int64_t base_hidden_calls = 0;
};

// What passes from a caller to a callee.
struct Flow {
  Index caller = kNone;  // kNone for the calls of a root, and for those from an unknown caller.
  Index callee = kNone;
  int64_t cum = 0;
  int64_t base_cum = 0;
  int64_t whole_cum = 0;           // What the calls took, as if no filter chose or cut stacks.
  std::optional<int64_t> calls{};  // Only if it is exact.
  int64_t base_calls = 0;
};

struct Edge : Flow {
  bool is_inlined = true;  // In every sample, and there is at least one.
  // Counted across code that is not instrumented, and never sampled as a direct call. Its value
  // is also on the edges of that code.
  bool is_indirect = false;
  bool is_counted = false;  // Even if the count is withheld, since it may be only a part.
};

// The part of an edge that leaves from one line of the caller. That is 0 where it is not known.
struct SiteFlow : Flow {
  Index file = 0;
  int line = 0;
};

struct LineCost : Cost {
  Index node = kNone;
  Index frame = kNone;  // The first with this line, which also gives the file.
};

enum class LineDetail { kNone, kLines, kInstructions };

struct GraphShape {
  Granularity granularity = Granularity::kFunctions;
  bool has_edges = false;
  // Gives inlined copies nodes of their own, as gperftools does. Not if there are calls.
  bool separates_inlined = false;
  LineDetail lines = LineDetail::kNone;
  bool has_sites = false;        // Needs edges and lines.
  bool keeps_unchanged = false;  // In a comparison, also shows what is the same in both.
  // Has no edges through the uninstrumented frames above an instrumented one, which counts pass
  // over.
  bool follows_counts = false;
};

class Graph {
 public:
  Graph(const View& view, GraphShape shape);
  // Of one of the view's parts, with the same numbers for the nodes.
  Graph(const Graph& whole, const Part& part);

  const View& view;
  const GraphShape shape;
  std::vector<Node> nodes;
  std::vector<Index> node_of;  // By frame.
  // These hold only what belongs to nodes that are shown.
  std::vector<Edge> edges;
  std::vector<LineCost> lines;
  std::vector<SiteFlow> sites;  // By caller, file, line and callee.

  // The short name, which several nodes may share.
  std::string Name(Index node) const;
  // For each shown node, a name on one line that tells it from the others.
  std::vector<std::string> Labels() const;
  // The shown nodes, largest first.
  std::vector<Index> Sorted(Order order, const std::vector<std::string>& labels) const;

 private:
  void MakeNodes();
  void Fill(const Part& part);
  std::vector<bool> NodesKeptByFilters() const;
  void ChooseShown();
};

// The columns that calls add to a table, each after a space; nothing if there are no calls.
// In a comparison, the times per call give way to the two counts.
std::string CallTitles(const View& view);
std::string CallColumns(const Graph& graph, const Node& node);

// Lines on what the figures of a report do not say; usually none.
std::string Caveats(const Graph& graph);

}  // namespace tally::pprof
