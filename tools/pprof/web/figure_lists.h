// The figures of graphs, as lists of numbers that the page parses only when it shows them.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "tools/pprof/report/graph.h"
#include "tools/pprof/web/source_excerpts.h"

namespace tally::pprof {

// Equal lists are kept once. A table is a list of its length and its columns. A function, edge,
// line or site has the same row in the tables of all values and threads, so these share most of
// their columns, and what a row stands for is written once, in a table of keys.
class FigureLists {
 public:
  // List 0 is the empty one.
  FigureLists() { Add({}); }

  // These return the number of a list. page/model.js reads them in the same order.
  Index Add(std::span<const int64_t> numbers);
  Index AddTable(std::span<const std::vector<int64_t>> columns);
  Index AddSlice(const Graph& graph, const Part& part, Index caveats);
  Index AddKeys();  // After the last slice.

  // The lines that any slice has.
  std::vector<Place> Places() const;
  // As PageData.lists.
  void AppendJson(std::string& out) const;

 private:
  using Key = std::array<int32_t, 4>;
  struct KeyHash {
    size_t operator()(const Key& key) const;
  };
  struct Keys {
    std::unordered_map<Key, Index, KeyHash> rows;
    std::vector<Key> in_order;
  };

  Index AddText(std::string text);
  template <typename Figures, typename KeyOf, typename... Columns>
  Index AddFigures(Keys& keys, const std::vector<Figures>& all, KeyOf key_of, Columns... columns);

  std::unordered_map<std::string, Index> numbers_;
  std::vector<const std::string*> lists_;
  Keys nodes_, edges_, lines_, sites_;
};

// Faster than fmt::format_to.
void AppendNumber(std::string& out, int64_t number);

}  // namespace tally::pprof
