#include "tools/plugins/common/plan.h"

#include <algorithm>

#include "tools/plugins/common/origins.h"

namespace tally::plugins {
namespace {

using Kind = Step::Kind;

constexpr size_t kNoBlock = ~size_t{0};
constexpr size_t kMostBlocksBetween = 64;

bool EndsRun(const Step& step) {
  return (step.kind == Kind::kRealCall && !step.returns_at_once) || step.kind == Kind::kBarrier;
}

// The block that runs just as often as the end of `first`: all ways from there lead to it, with no
// loop and no barrier, and no other way does.
size_t FindSequel(const std::vector<Block>& blocks, const std::vector<size_t>& predecessors,
                  size_t first) {
  std::map<size_t, size_t> ways_in;
  for (size_t passed = 0, last = first; passed < kMostBlocksBetween; ++passed) {
    if (blocks[last].successors.empty()) break;
    for (const size_t next : blocks[last].successors) ++ways_in[next];
    const auto complete = std::find_if(ways_in.begin(), ways_in.end(), [&](const auto& entry) {
      return entry.second == predecessors[entry.first];
    });
    if (complete == ways_in.end() || complete->first == first) break;
    last = complete->first;
    ways_in.erase(complete);
    if (ways_in.empty()) return last;
    if (std::any_of(blocks[last].steps.begin(), blocks[last].steps.end(), EndsRun)) break;
  }
  return kNoBlock;
}

class Planner {
 public:
  Planner(const std::vector<Block>& blocks, bool is_counted_by_callers, Table& table)
      : blocks_(blocks),
        is_counted_by_callers_(is_counted_by_callers),
        table_(table),
        origins_(blocks) {}

  Plan Make() {
    std::vector<size_t> predecessors(blocks_.size());
    for (const Block& block : blocks_) {
      for (const size_t next : block.successors) ++predecessors[next];
    }
    std::vector<size_t> sequels(blocks_.size());
    std::vector<bool> is_sequel(blocks_.size());
    for (size_t index = 0; index < blocks_.size(); ++index) {
      sequels[index] = FindSequel(blocks_, predecessors, index);
      if (sequels[index] != kNoBlock) is_sequel[sequels[index]] = true;
    }

    NoteCall(origins_.start(), origins_.CalleeCountedAt(origins_.start()));
    for (size_t first = 0; first < blocks_.size(); ++first) {
      if (is_sequel[first]) continue;
      for (size_t index = first; index != kNoBlock; index = sequels[index]) {
        for (const Step& step : blocks_[index].steps) Visit(step);
      }
      EndRun();
    }
    AddEntryIfNeeded();
    if (is_transparent_) {
      for (Plan::Entry& each : plan_.entries) each.entry.index |= abi::kInTransparentHost;
    }
    if (plan_.counts.size() + plan_.entries.size() + plan_.markers.size() != 0) table_.SetUsed();
    return std::move(plan_);
  }

 private:
  void Visit(const Step& step) {
    if (step.kind == Kind::kCall || step.kind == Kind::kInheritedCall) {
      NoteCall(step, origins_.CalleeCountedAt(step));
    } else if (step.kind == Kind::kInherit) {
      is_transparent_ |= origins_.Of(step) == kTransparentCall;
    } else if (step.kind == Kind::kEnter) {
      if (!origins_.IsCountedEarlier(step)) NoteCall(step, step.function);
    } else if (step.kind == Kind::kRealCall && !step.function.empty()) {
      NoteCall(step, step.function);
    } else if (step.kind == Kind::kRealCall) {
      const std::string_view origin = origins_.Of(step);
      if (!origin.empty()) plan_.markers.push_back({step.statement, origin});
    }
    if (EndsRun(step)) EndRun();
  }

  void NoteCall(const Step& step, std::string_view callee) {
    if (callee.empty()) return;
    const std::string_view origin = origins_.Of(step);
    if (origin == kInnerCall) return;
    if (origin != kTransparentCall) {
      if (terms_.empty()) first_in_run_ = step.statement;
      ++terms_[table_.AddEdge(origin.empty() ? kUnknownCall : origin, callee)];
    } else if (is_counted_by_callers_) {
      return;
    } else if (is_first_run_ && own_function_.empty()) {
      own_function_ = callee;
    } else {
      plan_.entries.push_back({step.statement, table_.AddEntry(callee, {})});
    }
  }

  // The first run needs no counter if an entry counts it.
  void EndRun() {
    if (is_first_run_ && !own_function_.empty()) {
      plan_.entries.push_back({nullptr, table_.AddEntry(own_function_, terms_)});
    } else if (!terms_.empty()) {
      plan_.counts.push_back({first_in_run_, table_.AddCounter(terms_)});
    }
    terms_.clear();
    is_first_run_ = false;
  }

  // Only an entry readies the object and the thread for counters and markers.
  void AddEntryIfNeeded() {
    if (is_counted_by_callers_ || !own_function_.empty()) return;
    const auto is_transparent = [](const Plan::Marker& marker) {
      return marker.call == kTransparentCall;
    };
    if (plan_.counts.empty() && plan_.entries.empty() &&
        std::all_of(plan_.markers.begin(), plan_.markers.end(), is_transparent)) {
      plan_.markers.clear();
    } else {
      plan_.entries.push_back({nullptr, {}});
    }
  }

  const std::vector<Block>& blocks_;
  const bool is_counted_by_callers_;
  Table& table_;
  const Origins origins_;
  Plan plan_;

  std::string_view own_function_;
  bool is_transparent_ = false;
  bool is_first_run_ = true;
  Table::Terms terms_;
  void* first_in_run_ = nullptr;
};

}  // namespace

bool IsDeallocation(std::string_view symbol) {
  return symbol == "free" || symbol == "_ZdlPv" || symbol == "_ZdlPvm" || symbol == "_ZdaPv" ||
         symbol == "_ZdaPvm";
}

Plan MakePlan(const std::vector<Block>& blocks, bool is_counted_by_callers, Table& table) {
  return Planner(blocks, is_counted_by_callers, table).Make();
}

}  // namespace tally::plugins
