#include "tools/pprof/web/stack_table.h"

#include <algorithm>
#include <utility>

namespace tally::pprof {

size_t StackTable::Add(const Graph& graph, std::span<const Stack> stacks,
                       std::span<const Index> thread_of) {
  std::vector<Row>& rows = lists_.emplace_back();
  std::u32string key;
  for (const Stack& stack : stacks) {
    key.resize(stack.frames.size());
    std::ranges::transform(stack.frames, key.rbegin(),
                           [&](Index frame) { return graph.node_of[frame]; });
    const Sample& sample = graph.view.profile.samples[stack.sample];
    // What --drop_negative leaves is growth alone, whichever profile its first sample came from.
    const bool is_base = sample.from_base && stack.value < 0;
    rows.push_back(
        {&stacks_[key], thread_of[sample.labels], stack.value, is_base ? -stack.value : 0});
  }
  return lists_.size() - 1;
}

std::vector<int64_t> StackTable::Finish() {
  std::vector<int64_t> coded;
  std::u32string_view before;
  Index count = 0;
  for (auto& [nodes, number] : stacks_) {
    number = count++;
    const auto own = std::mismatch(nodes.begin(), nodes.end(), before.begin(), before.end()).first;
    coded.insert(coded.end(), {own - nodes.begin(), nodes.end() - own});
    coded.insert(coded.end(), own, nodes.end());
    before = nodes;
  }
  return coded;
}

std::array<std::vector<int64_t>, 4> StackTable::Rows(size_t list) const {
  std::vector<Row> rows = lists_[list];
  const auto key = [](const Row& row) { return std::pair(*row.stack, row.thread); };
  std::sort(rows.begin(), rows.end(), [&](const Row& a, const Row& b) { return key(a) < key(b); });
  std::array<std::vector<int64_t>, 4> columns;
  auto& [steps, threads, values, bases] = columns;
  Index last_stack = 0;
  for (auto row = rows.begin(); row != rows.end();) {
    Row sum = *row;
    while (++row != rows.end() && key(*row) == key(sum)) {
      sum.value += row->value;
      sum.base += row->base;
    }
    if (sum.value == 0 && sum.base == 0) continue;
    steps.push_back(*sum.stack - std::exchange(last_stack, *sum.stack));
    threads.push_back(sum.thread);
    values.push_back(sum.value);
    bases.push_back(sum.base);
  }
  return columns;
}

}  // namespace tally::pprof
