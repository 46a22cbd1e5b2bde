#include "tools/pprof/web/figure_lists.h"

#include <fmt/format.h>

#include <array>
#include <functional>

namespace tally::pprof {
namespace {

int64_t Caller(const Flow& flow) { return flow.caller == kNone ? -1 : int64_t{flow.caller}; }

// Of a node or a flow.
constexpr auto kHasCalls = [](const auto& row) { return row.calls.has_value(); };
constexpr auto kCalls = [](const auto& row) { return row.calls.value_or(0); };

}  // namespace

void AppendNumbers(std::string& out, std::span<const int64_t> numbers) {
  for (const int64_t number : numbers) {
    const fmt::format_int digits(number);  // Faster than fmt::join.
    out.append(digits.data(), digits.size()) += ',';
  }
  if (!numbers.empty()) out.pop_back();
}

Index FigureLists::Add(std::span<const int64_t> numbers) {
  while (!numbers.empty() && numbers.back() == 0) numbers = numbers.first(numbers.size() - 1);
  std::string text;
  AppendNumbers(text, numbers);
  const auto [entry, is_new] = numbers_.try_emplace(std::move(text), lists_.size());
  if (is_new) lists_.push_back(&entry->first);
  return entry->second;
}

template <typename Row, typename... Columns>
Index FigureLists::AddTable(const std::vector<Row>& rows, Columns... columns) {
  std::vector<int64_t> table{std::ssize(rows)}, cells(rows.size());
  const auto add = [&](auto column) {
    for (size_t i = 0; i < rows.size(); ++i) cells[i] = std::invoke(column, rows[i]);
    table.push_back(Add(cells));
  };
  (add(columns), ...);
  return Add(table);
}

Index FigureLists::AddNodes(const Graph& graph) {
  std::vector<Node> shown;
  for (const Node& node : graph.nodes) {
    if (node.is_shown) shown.push_back(node);
  }
  const auto number = [&](const Node& node) { return graph.node_of[node.frame]; };
  return AddTable(shown, number, &Node::flat, &Node::cum, &Node::whole_flat, &Node::whole_cum,
                  kHasCalls, kCalls, &Node::has_unknown_callers, &Node::calls_from_unknown,
                  &Node::hidden_calls, &Node::base_flat, &Node::base_cum, &Node::base_calls,
                  &Node::base_calls_from_unknown, &Node::base_hidden_calls);
}

Index FigureLists::AddSlice(const Graph& graph, const Part& part, Index caveats) {
  const auto file = [&](const LineCost& line) { return graph.view.frames[line.frame].file; };
  const auto number = [&](const LineCost& line) { return graph.view.frames[line.frame].line; };
  return Add(std::array<int64_t, 8>{
      AddNodes(graph),
      AddTable(graph.edges, Caller, &Edge::callee, &Edge::cum, kHasCalls, kCalls,
               &Edge::is_indirect, &Edge::base_cum, &Edge::base_calls),
      AddTable(graph.lines, &LineCost::node, file, number, &LineCost::flat, &LineCost::cum),
      AddTable(graph.sites, Caller, &SiteFlow::callee, &SiteFlow::file, &SiteFlow::line,
               &SiteFlow::cum, kHasCalls, kCalls, &SiteFlow::base_calls),
      part.selected, part.total_calls, part.base_total, caveats});
}

void FigureLists::AppendJson(std::string& out) const {
  out += '[';
  for (const std::string* list : lists_) {
    out.append(list == lists_.front() ? "\"" : ",\n\"").append(*list) += '"';
  }
  out += ']';
}

}  // namespace tally::pprof
