#include "tools/pprof/web/figure_lists.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

namespace tally::pprof {
namespace {

// Writes a list as page/types.d.ts describes it.
class ListWriter {
 public:
  void Append(int64_t number, int64_t count = 1) {
    if (count == 0) return;
    if (number != number_) EndRun();
    number_ = number;
    count_ += count;
  }

  std::string Finish() {
    if (number_ != 0) EndRun();
    if (!text_.empty()) text_.pop_back();
    return text_;
  }

 private:
  void EndRun() {
    constexpr int64_t kShortestRun = 4;
    if (count_ >= kShortestRun) {
      AppendNumber(text_ += '[', number_);
      AppendNumber(text_ += ',', count_);
      text_ += "],";
      count_ = 0;
    }
    for (; count_ > 0; --count_) {
      AppendNumber(text_, number_);
      text_ += ',';
    }
  }

  std::string text_;
  int64_t number_ = 0;
  int64_t count_ = 0;
};

// kNone becomes the page's ROOT, which is -1.
template <typename... Numbers>
std::array<int32_t, 4> MakeKey(Numbers... numbers) {
  return {static_cast<int32_t>(numbers)...};
}

// Of a node or a flow.
constexpr auto kHasCalls = [](const auto& row) { return row.calls.has_value(); };
constexpr auto kCalls = [](const auto& row) { return row.calls.value_or(0); };

}  // namespace

void AppendNumber(std::string& out, int64_t number) {
  const fmt::format_int digits(number);
  out.append(digits.data(), digits.size());
}

size_t FigureLists::KeyHash::operator()(const Key& key) const {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(key.data()), sizeof key});
}

Index FigureLists::AddText(std::string text) {
  const auto [entry, is_new] = numbers_.try_emplace(std::move(text), lists_.size());
  if (is_new) lists_.push_back(&entry->first);
  return entry->second;
}

Index FigureLists::Add(std::span<const int64_t> numbers) {
  ListWriter list;
  for (const int64_t number : numbers) list.Append(number);
  return AddText(list.Finish());
}

Index FigureLists::AddTable(std::span<const std::vector<int64_t>> columns) {
  std::vector<int64_t> table{std::ssize(columns.front())};
  for (const std::vector<int64_t>& column : columns) table.push_back(Add(column));
  return Add(table);
}

// The first column says which rows the table has.
template <typename Figures, typename KeyOf, typename... Columns>
Index FigureLists::AddFigures(Keys& keys, const std::vector<Figures>& all, KeyOf key_of,
                              Columns... columns) {
  std::vector<std::pair<int64_t, const Figures*>> rows;
  for (const Figures& figures : all) {
    const auto [entry, is_new] = keys.rows.try_emplace(key_of(figures), keys.in_order.size());
    if (is_new) keys.in_order.push_back(entry->first);
    rows.emplace_back(entry->second, &figures);
  }
  std::sort(rows.begin(), rows.end());
  std::vector<int64_t> table{rows.empty() ? 0 : rows.back().first + 1};
  const auto add = [&](auto column) {
    ListWriter list;
    int64_t next = 0;
    for (const auto& [row, figures] : rows) {
      list.Append(0, row - next);
      list.Append(std::invoke(column, *figures));
      next = row + 1;
    }
    table.push_back(AddText(list.Finish()));
  };
  add([](const Figures&) { return 1; });
  (add(columns), ...);
  return Add(table);
}

Index FigureLists::AddSlice(const Graph& graph, const Part& part, Index caveats) {
  std::vector<Node> shown;
  for (const Node& node : graph.nodes) {
    if (node.is_shown) shown.push_back(node);
  }
  const auto node_key = [&](const Node& node) { return MakeKey(graph.node_of[node.frame]); };
  const auto edge_key = [](const Edge& edge) { return MakeKey(edge.caller, edge.callee); };
  const auto line_key = [&](const LineCost& line) {
    const Frame& frame = graph.view.frames[line.frame];
    return MakeKey(line.node, frame.file, frame.line);
  };
  const auto site_key = [](const SiteFlow& site) {
    return MakeKey(site.caller, site.callee, site.file, site.line);
  };
  return Add(std::array<int64_t, 8>{
      AddFigures(nodes_, shown, node_key, &Node::flat, &Node::cum, &Node::whole_flat,
                 &Node::whole_cum, kHasCalls, kCalls, &Node::has_unknown_callers,
                 &Node::calls_from_unknown, &Node::hidden_calls, &Node::base_flat, &Node::base_cum,
                 &Node::base_calls, &Node::base_calls_from_unknown, &Node::base_hidden_calls),
      AddFigures(edges_, graph.edges, edge_key, &Edge::cum, kHasCalls, kCalls, &Edge::is_indirect,
                 &Edge::base_cum, &Edge::base_calls),
      AddFigures(lines_, graph.lines, line_key, &LineCost::flat, &LineCost::cum),
      AddFigures(sites_, graph.sites, site_key, &SiteFlow::cum, kHasCalls, kCalls,
                 &SiteFlow::base_calls),
      part.selected, part.total_calls, part.base_total, caveats});
}

Index FigureLists::AddKeys() {
  std::vector<int64_t> tables;
  for (const Keys* keys : {&nodes_, &edges_, &lines_, &sites_}) {
    std::array<std::vector<int64_t>, std::tuple_size_v<Key>> columns;
    for (const Key& key : keys->in_order) {
      for (size_t i = 0; i < key.size(); ++i) columns[i].push_back(key[i]);
    }
    tables.push_back(AddTable(columns));
  }
  return Add(tables);
}

std::vector<Place> FigureLists::Places() const {
  std::vector<Place> places;
  places.reserve(lines_.in_order.size());
  for (const Key& key : lines_.in_order) {
    places.push_back({static_cast<Index>(key[0]), static_cast<Index>(key[1]), key[2]});
  }
  return places;
}

void FigureLists::AppendJson(std::string& out) const {
  out += '[';
  for (const std::string* list : lists_) {
    out.append(list == lists_.front() ? "\"" : ",\n\"").append(*list) += '"';
  }
  out += ']';
}

}  // namespace tally::pprof
