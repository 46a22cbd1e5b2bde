#include "tools/plugins/common/origins.h"

#include <algorithm>
#include <iterator>
#include <set>

namespace tally::plugins {
namespace {

using Kind = Step::Kind;

// More ways than these to one place are taken as unknown, which bounds the work.
constexpr size_t kMostMarks = 64;
constexpr int kMostInherited = 64;

bool IsMark(const Step& step) {
  return step.kind == Kind::kCall || step.kind == Kind::kInheritedCall;
}

}  // namespace

Origins::Origins(const std::vector<Block>& blocks) { Flow(blocks); }

void Origins::Flow(const std::vector<Block>& blocks) {
  std::vector<Marks> before(blocks.size());
  before[0] = {&start_};
  for (std::set<size_t> work = {0}; !work.empty();) {
    const size_t index = work.extract(work.begin()).value();
    const Marks after = Pass(blocks[index], before[index], false);
    for (const size_t next : blocks[index].successors) {
      Marks all;
      std::set_union(after.begin(), after.end(), before[next].begin(), before[next].end(),
                     std::back_inserter(all));
      if (all.size() > kMostMarks) {
        Drop(all);
        all = before[next];
        if (all.empty() || all.front() != nullptr) all.insert(all.begin(), nullptr);
      }
      if (all == before[next]) continue;
      before[next] = std::move(all);
      work.insert(next);
    }
  }
  for (size_t index = 0; index < blocks.size(); ++index) {
    if (before[index].empty()) continue;
    const Marks after = Pass(blocks[index], before[index], true);
    if (blocks[index].successors.empty()) Drop(after);
  }
}

Origins::Marks Origins::Pass(const Block& block, Marks pending, bool is_final) {
  for (const Step& step : block.steps) {
    if (step.kind == Kind::kInherit) inherits_[step.statement] = &step;
    if (IsMark(step) || step.kind == Kind::kBarrier || step.is_movable) {
      if (is_final) Drop(pending);
      if (IsMark(step)) pending = {&step};
    } else {
      if (is_final) Take(step, pending);
      pending = {nullptr};
    }
  }
  return pending;
}

void Origins::Take(const Step& step, const Marks& pending) {
  taken_[&step] = pending;
  Group& group = groups_[&step];
  group.callee = step.function;
  group.is_closed = step.kind == Kind::kEnter && pending.front() != nullptr;
  for (const Step* mark : pending) {
    if (mark == nullptr || LeaderOf(mark) == &step) continue;
    Group& other = groups_[LeaderOf(mark)];
    group.is_closed &= other.is_closed && (other.callee.empty() || other.callee == group.callee);
    other.leader = &step;
  }
}

// These marks may lead to no call.
void Origins::Drop(const Marks& pending) {
  for (const Step* mark : pending) {
    if (mark != nullptr) groups_[LeaderOf(mark)].is_closed = false;
  }
}

const Step* Origins::LeaderOf(const Step* step) const {
  for (auto group = groups_.find(step); group != groups_.end() && group->second.leader != nullptr;
       group = groups_.find(step)) {
    step = group->second.leader;
  }
  return step;
}

bool Origins::IsCountedEarlier(const Step& enter) const { return !CalleeCountedAt(enter).empty(); }

std::string_view Origins::CalleeCountedAt(const Step& mark) const {
  const auto group = groups_.find(LeaderOf(&mark));
  return group != groups_.end() && group->second.is_closed ? group->second.callee : "";
}

std::string_view Origins::Of(const Step& step, int depth) const {
  if (!step.call.empty()) return step.call;
  if (depth > kMostInherited) return kUnknownCall;
  if (step.kind == Kind::kInheritedCall) {
    const auto inherit = inherits_.find(step.inherit);
    const auto origin = inherit != inherits_.end() ? Of(*inherit->second, depth + 1) : "";
    return origin.empty() ? kUnknownCall : origin;
  }
  const auto taken = taken_.find(&step);
  if (taken == taken_.end()) return {};
  std::optional<std::string_view> agreed;
  for (const Step* mark : taken->second) {
    const std::string_view origin = mark != nullptr ? Of(*mark, depth + 1) : "";
    if (origin == kUnknownCall || (agreed && *agreed != origin)) return kUnknownCall;
    agreed = origin;
  }
  return *agreed;
}

}  // namespace tally::plugins
