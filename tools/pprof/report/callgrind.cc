// --callgrind
//
// The format has no way to say that a count is unknown, and its readers take a call with the
// count 0 for no call. So an edge that was only sampled gets the least that is certain, 1. Without
// any counts it gets its samples, as from gperftools.
#include <algorithm>
#include <map>
#include <tuple>

#include "tools/pprof/base/error.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/reports.h"

namespace tally::pprof {
namespace {

// Spells a name out once, and by its number after that.
class Abbreviator {
 public:
  std::string operator()(const std::string& name) {
    if (name.size() <= 3 && !name.starts_with('(')) return name;
    const auto [entry, is_new] = numbers_.try_emplace(name, numbers_.size() + 1);
    return fmt::format("({}){}", entry->second, is_new ? " " + name : "");
  }

 private:
  std::unordered_map<std::string, size_t> numbers_;
};

class CallgrindWriter {
 public:
  explicit CallgrindWriter(const View& view) : view_(view), graph_(view, {}) {
    const std::vector<std::string> labels = graph_.Labels();
    for (Index node = 0; node < labels.size(); ++node) {
      const Function& function = view.FunctionOf(graph_.nodes[node].frame);
      places_.push_back({function.file == 0 ? "??" : Printable(view.profile.files[function.file]),
                         labels[node].empty() ? Printable(function.name) : labels[node],
                         std::max(0, function.line)});
    }
    root_ = places_.size();
    places_.push_back({"??", "(root)", 0});
    places_.push_back({"??", "(unknown caller)", 0});
    AddCalls();
    for (const Stack& stack : view.stacks) AddStack(stack);
  }

  std::string Write() {
    for (auto& [ends, call] : calls_) {
      const auto& [caller, callee] = ends;
      if (!view_.has_calls) {
        for (const auto& [line, cost] : call.lines) {
          blocks_.push_back({caller, line, callee, std::max<int64_t>(1, std::abs(cost)), cost});
        }
        continue;
      }
      // Such an edge is one of the callee's calls from an unknown caller, so its total stays exact.
      const auto unknown = calls_.find({root_ + 1, callee});
      if (call.count == 0 && caller < root_ && unknown != calls_.end() &&
          unknown->second.count > 0) {
        --unknown->second.count;
      }
      if (call.count == 0 && call.lines.empty()) continue;
      // Counts are by function, so all of an edge goes on its heaviest line.
      Block block{caller, call.counted_line, callee, std::max<int64_t>(1, std::abs(call.count)), 0};
      int64_t heaviest = 0;
      for (const auto& [line, cost] : call.lines) {
        block.cost += cost;
        if (std::abs(cost) > heaviest)
          std::tie(block.line, heaviest) = std::pair(line, std::abs(cost));
      }
      blocks_.push_back(block);
    }
    for (const auto& [at, cost] : self_) blocks_.push_back({at.first, at.second, kNone, 0, cost});
    std::stable_sort(blocks_.begin(), blocks_.end(), [&](const Block& a, const Block& b) {
      return std::tie(places_[a.node].file, a.line) < std::tie(places_[b.node].file, b.line);
    });

    Abbreviator files, names;
    std::string out = "events: Hits\n";
    for (const Block& block : blocks_) {
      out += "\nfl=" + files(places_[block.node].file);
      out += "\nfn=" + names(places_[block.node].name) + "\n";
      if (block.callee != kNone) {
        const Place& callee = places_[block.callee];
        out += fmt::format("cfl={}\ncfn={}\ncalls={} {}\n", files(callee.file), names(callee.name),
                           block.count, callee.line);
      }
      out += fmt::format("{} {}\n", block.line, block.cost);
    }
    return out;
  }

 private:
  struct Place {
    std::string file;
    std::string name;
    int line;
  };
  struct Call {
    int64_t count = 0;
    int counted_line = 0;
    std::map<int, int64_t> lines;
    const Stack* last_stack = nullptr;
  };
  struct Block {
    Index node;
    int line;
    Index callee;  // kNone for the function's own cost.
    int64_t count;
    int64_t cost;
  };

  int LineOf(Index index) const {
    const Frame& frame = view_.frames[index];
    const Function& function = view_.FunctionOf(index);
    return std::max(0, frame.file == function.file ? frame.line : function.line);
  }

  void AddCalls() {
    for (const Stack& counted : view_.calls) {
      const Index callee = graph_.node_of[counted.frames.front()];
      const bool is_unknown =
          view_.profile.samples[counted.sample].kind == SampleKind::kCallFromUnknown;
      const Index caller =
          counted.frames.size() > 1 ? graph_.node_of[counted.frames[1]] : root_ + is_unknown;
      if (counted.value == 0 || !graph_.nodes[callee].is_shown) continue;
      Call& call = calls_[{caller, callee}];
      call.count += counted.value;
      if (caller < root_) call.counted_line = LineOf(counted.frames[1]);
    }
  }

  // Uninstrumented frames are left out above instrumented ones, as the counts pass over them.
  void AddStack(const Stack& stack) {
    if (stack.frames.empty()) return;
    Index callee = graph_.node_of[stack.frames.front()];
    self_[{callee, LineOf(stack.frames.front())}] += stack.value;
    const auto charge = [&](Index caller, int line) {
      Call& call = calls_[{caller, callee}];
      if (std::exchange(call.last_stack, &stack) != &stack) call.lines[line] += stack.value;
    };
    for (const Index frame : stack.frames.subspan(1)) {
      const Index caller = graph_.node_of[frame];
      if (graph_.nodes[callee].calls && !graph_.nodes[caller].calls) continue;
      charge(caller, LineOf(frame));
      callee = caller;
    }
    for (const Index caller : {root_, root_ + 1}) {
      if (calls_.contains({caller, callee})) return charge(caller, 0);
    }
  }

  const View& view_;
  const Graph graph_;
  std::vector<Place> places_;  // By node, then the root and the unknown caller.
  Index root_;
  std::map<std::pair<Index, int>, int64_t> self_;
  std::map<std::pair<Index, Index>, Call> calls_;
  std::vector<Block> blocks_;
};

}  // namespace

std::string CallgrindReport(const View& view) { return CallgrindWriter(view).Write(); }

}  // namespace tally::pprof
