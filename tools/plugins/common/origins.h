// Follows each call's mark to the entries and real calls that it leads to.
#pragma once

#include <unordered_map>

#include "tools/plugins/common/marks.h"
#include "tools/plugins/common/plan.h"

namespace tally::plugins {

// Origins are the texts of call marks. kTransparentCall stands for the function's own caller.
class Origins {
 public:
  explicit Origins(const std::vector<Block>& blocks);

  // Of a step that takes a mark, or is one. Empty if nothing leads to it, and kUnknownCall if the
  // ways to it disagree.
  std::string_view Of(const Step& step) const { return Of(step, 0); }

  // Where all ways on from some marks lead into one function, and no other way does, the calls are
  // counted at those marks. That serves recursion that has become a loop.
  bool IsCountedEarlier(const Step& enter) const;
  std::string_view CalleeCountedAt(const Step& mark) const;

  // As a mark.
  const Step& start() const { return start_; }

 private:
  using Marks = std::vector<const Step*>;  // Sorted. Null stands for a way that has none.

  // Marks, and the steps that take them, that are connected.
  struct Group {
    const Step* leader = nullptr;
    std::string_view callee;
    bool is_closed = true;
  };

  void Flow(const std::vector<Block>& blocks);
  Marks Pass(const Block& block, Marks pending, bool is_final);
  void Take(const Step& step, const Marks& pending);
  void Drop(const Marks& pending);
  const Step* LeaderOf(const Step* step) const;
  std::string_view Of(const Step& step, int depth) const;

  const Step start_ = {Step::Kind::kCall, nullptr, {}, kTransparentCall};
  std::unordered_map<const Step*, Marks> taken_;
  std::unordered_map<const Step*, Group> groups_;
  std::unordered_map<void*, const Step*> inherits_;
};

}  // namespace tally::plugins
