#include "tools/pprof/report/gate.h"

#include <algorithm>
#include <cmath>

#include "tools/pprof/base/error.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/paths.h"
#include "tools/pprof/report/pattern.h"
#include "tools/pprof/report/work.h"

namespace tally::pprof {
namespace {

constexpr size_t kMostCauses = 10;

struct Change {
  Work before;
  Work after;

  double growth() const { return after.calls - before.calls; }
  bool is_exact() const { return before.is_exact && after.is_exact; }
  // An estimate has fractions, whose rounding is no growth.
  bool Exceeds(double percent) const {
    return growth() >= 0.5 && 100 * growth() > percent * before.calls;
  }
};

Change ChangeOf(int64_t before, int64_t growth) {
  return {{static_cast<double>(before)}, {static_cast<double>(before + growth)}};
}

template <typename Figures>
Change CallsOf(const Figures& figures) {
  return ChangeOf(figures.base_calls, figures.calls.value_or(0));
}

std::string Count(const Work& work) {
  return fmt::format("{}{:.0f}", work.is_exact ? "" : "~", work.calls);
}

std::string Rate(const Change& change) {
  if (change.before.calls == 0) return change.after.calls == 0 ? "+0.0%" : "new";
  return fmt::format("{:+.1f}%", 100 * change.growth() / change.before.calls);
}

std::string Titles(std::string_view last) {
  return fmt::format("{:>12} {:>12} {:>10}  {}\n", "before", "after", "growth", last);
}

class Gate {
 public:
  Gate(const View& view, const GateOptions& options)
      : view_(view),
        options_(options),
        graph_(view, {.has_edges = true, .keeps_unchanged = true}),
        labels_(graph_.Labels()),
        edges_into_(graph_.nodes.size()) {
    for (const Index node : graph_.Sorted(Order::kCalls, labels_)) {
      if (graph_.nodes[node].calls) rows_.push_back(node);
    }
    for (const Edge& edge : graph_.edges) {
      if (edge.calls.value_or(0) > 0) edges_into_[edge.callee].push_back(&edge);
    }
    for (const Node& node : graph_.nodes) has_unknown_callers_ |= node.has_unknown_callers;
  }

  Growth Check() {
    const bool has_focus =
        view_.options.focus.empty() || std::ranges::any_of(view_.frames, &Frame::is_focus);
    if (!has_focus) Fail("--focus={} matches no function in either profile", view_.options.focus);
    const auto is_called = [&](Index row) {
      const Change calls = CallsOf(graph_.nodes[row]);
      return calls.before.calls != 0 || calls.after.calls != 0;
    };
    if (std::ranges::none_of(rows_, is_called)) Fail("the filters leave no calls to check");

    if (options_.max_call_growth) CheckFunctions(*options_.max_call_growth);
    if (options_.max_work_growth) CheckWork(*options_.max_work_growth);
    if (options_.max_total_growth) CheckTotal(*options_.max_total_growth);
    if (has_estimates_) {
      result_.text +=
          "~ shares what a function calls among its callers, in proportion to their calls.\n";
    }
    if (has_unknown_callers_ && (options_.max_work_growth || !options_.subtree.empty())) {
      result_.text += "Calls whose caller is unknown are below no function.\n";
    }
    return result_;
  }

 private:
  void Row(const Change& change, std::string_view name) {
    has_estimates_ |= !change.is_exact();
    result_.text += fmt::format("{:>12} {:>12} {:>10}  {}\n", Count(change.before),
                                Count(change.after), Rate(change), name);
  }

  std::vector<Index> Grown(double percent) const {
    std::vector<Index> grown = rows_;
    std::erase_if(grown, [&](Index row) {
      const Change calls = CallsOf(graph_.nodes[row]);
      return !calls.Exceeds(percent) || calls.after.calls < options_.min_calls;
    });
    return grown;
  }

  // The edges into these functions that grew most.
  void ListCauses(std::span<const Index> callees) {
    std::vector<const Edge*> causes;
    for (const Index callee : callees) {
      causes.insert(causes.end(), edges_into_[callee].begin(), edges_into_[callee].end());
    }
    if (causes.empty()) return;
    std::stable_sort(causes.begin(), causes.end(),
                     [](auto* a, auto* b) { return a->calls > b->calls; });
    result_.text += "The growth came from:\n" + Titles("caller -> callee");
    for (const Edge* edge : std::span(causes).first(std::min(causes.size(), kMostCauses))) {
      const std::string caller = edge->caller != kNone ? labels_[edge->caller]
                                 : graph_.nodes[edge->callee].has_unknown_callers
                                     ? "(unknown caller)"
                                     : "(root)";
      Row(CallsOf(*edge), caller + " -> " + labels_[edge->callee]);
    }
    if (causes.size() > kMostCauses) {
      result_.text += fmt::format("and {} more\n", causes.size() - kMostCauses);
    }
  }

  void ListFunctions(std::span<const Index> grown, double percent, std::string_view also) {
    result_.is_too_much = true;
    result_.text +=
        fmt::format("The calls of {} function{} grew by more than {}%{}:\n{}", grown.size(),
                    grown.size() == 1 ? "" : "s", percent, also, Titles("name"));
    for (const Index row : grown) Row(CallsOf(graph_.nodes[row]), labels_[row]);
    ListCauses(grown);
  }

  void CheckFunctions(double percent) {
    const std::vector<Index> grown = Grown(percent);
    if (!grown.empty()) return ListFunctions(grown, percent, "");
    result_.text += fmt::format("No function's calls grew by more than {}%.\n", percent);
  }

  // The calls that the filters keep. With --own, those of libraries are among them.
  Change Total() const {
    int64_t before = 0, growth = 0;
    for (const Node& node : graph_.nodes) {
      if (!node.is_shown) continue;
      before += node.base_calls + node.base_hidden_calls;
      growth += node.calls.value_or(0) + node.hidden_calls;
    }
    return ChangeOf(before, growth);
  }

  // A function that grew is to blame if the work of a caller that called it more grew too. A caller
  // that is new has nothing to compare, so its own callers stand for it; for no caller, the total.
  void CheckWork(double percent) {
    const CallWork before(graph_, CallWork::Side::kBefore), after(graph_, CallWork::Side::kAfter);
    const auto below = [&](Index node) { return Change{before.Below(node), after.Below(node)}; };
    const auto is_new = [&](Index node) {
      return graph_.nodes[node].base_calls == 0 && before.Below(node).calls == 0 &&
             !edges_into_[node].empty();
    };
    const bool has_total_grown = Total().Exceeds(percent);
    std::vector<std::vector<Index>> heirs(graph_.nodes.size());  // Of new callers.
    std::vector<Index> pending;
    for (const Index row : rows_) {
      for (const Edge* edge : edges_into_[row]) {
        if (edge->caller != kNone && is_new(edge->caller)) {
          heirs[edge->caller].push_back(row);
        } else if (edge->caller == kNone ? has_total_grown : below(edge->caller).Exceeds(percent)) {
          pending.push_back(row);
        }
      }
    }
    std::vector<bool> is_to_blame(graph_.nodes.size());
    while (!pending.empty()) {
      const Index node = pending.back();
      pending.pop_back();
      if (!is_to_blame[node]) pending.insert(pending.end(), heirs[node].begin(), heirs[node].end());
      is_to_blame[node] = true;
    }
    std::vector<Index> grown = Grown(percent);
    std::erase_if(grown, [&](Index row) { return !is_to_blame[row]; });
    if (grown.empty()) {
      result_.text +=
          fmt::format("No function added more than {}% to the calls below its callers.\n", percent);
      return;
    }
    ListFunctions(grown, percent, ", as did all calls below a caller");

    std::vector<bool> is_caller(graph_.nodes.size());
    for (const Index row : grown) {
      for (const Edge* edge : edges_into_[row]) {
        if (edge->caller != kNone) is_caller[edge->caller] = true;
      }
    }
    std::vector<Index> callers = rows_;
    std::erase_if(callers,
                  [&](Index row) { return !is_caller[row] || !below(row).Exceeds(percent); });
    std::stable_sort(callers.begin(), callers.end(),
                     [&](Index a, Index b) { return below(a).growth() > below(b).growth(); });
    callers.resize(std::min(callers.size(), kMostCauses));
    if (!callers.empty()) result_.text += "All calls below those callers:\n" + Titles("caller");
    for (const Index caller : callers) Row(below(caller), labels_[caller]);
  }

  std::vector<bool> SubtreeRoots() const {
    const Pattern pattern(options_.subtree, "--subtree");
    std::vector<bool> is_root(graph_.nodes.size());
    for (const Index row : rows_) {
      is_root[row] = pattern.Finds(graph_.Name(row)) || pattern.Finds(labels_[row]);
    }
    if (std::ranges::count(is_root, true) == 0) {
      Fail("--subtree={} matches no function with calls in either profile", options_.subtree);
    }
    return is_root;
  }

  // Nothing unless both profiles have all their paths.
  std::optional<Change> SubtreeByPaths(const std::vector<bool>& is_root) const {
    if (!PathsHoldAllCalls(view_.profile)) return std::nullopt;
    std::vector<bool> is_root_function(view_.profile.functions.size());
    for (Index frame = 0; frame < view_.frames.size(); ++frame) {
      if (is_root[graph_.node_of[frame]]) is_root_function[view_.frames[frame].function] = true;
    }
    ReportOptions options = view_.options;
    options.sample_index = kPathCallsType;
    options.drop_negative = false;
    const View paths(view_.profile, options, ValueUse::kTime);
    int64_t before = 0, growth = 0;
    for (const Stack& path : paths.stacks) {
      const auto is_in_root = [&](Index frame) {
        return is_root_function[paths.frames[frame].function];
      };
      if (std::ranges::none_of(path.frames, is_in_root)) continue;
      growth += path.value;
      before -= view_.profile.samples[path.sample].from_base ? path.value : 0;
    }
    return ChangeOf(before, growth);
  }

  void CheckTotal(double percent) {
    Change total = Total();
    std::vector<Index> inside = rows_;
    std::string what = "All calls";
    if (!options_.subtree.empty()) {
      const std::vector<bool> is_root = SubtreeRoots();
      const CallWork before(graph_, CallWork::Side::kBefore), after(graph_, CallWork::Side::kAfter);
      total =
          SubtreeByPaths(is_root).value_or(Change{before.Within(is_root), after.Within(is_root)});
      const std::vector<bool> is_inside = after.Reach(is_root);
      std::erase_if(inside, [&](Index row) { return !is_inside[row]; });
      what = fmt::format("The calls of '{}' and below", Printable(options_.subtree));
    }
    const bool is_too_much = total.Exceeds(percent) && total.after.calls >= options_.min_calls;
    has_estimates_ |= !total.is_exact();
    result_.is_too_much |= is_too_much;
    result_.text +=
        fmt::format("{} went from {} to {} ({}), {} the limit of {}%.\n", what, Count(total.before),
                    Count(total.after), Rate(total), is_too_much ? "over" : "within", percent);
    if (is_too_much) ListCauses(inside);
  }

  const View& view_;
  const GateOptions& options_;
  const Graph graph_;
  const std::vector<std::string> labels_;
  std::vector<Index> rows_;                           // The shown nodes that are counted.
  std::vector<std::vector<const Edge*>> edges_into_;  // Only those whose calls grew.
  bool has_unknown_callers_ = false;
  bool has_estimates_ = false;
  Growth result_;
};

}  // namespace

Growth CheckGrowth(const View& view, const GateOptions& options) {
  if (!view.has_calls) {
    Fail(
        "the gate needs calls in both profiles: compile with -finstrument-functions, or with "
        "tallyprof-cc");
  }
  if (!view.is_comparison) Fail("the gate needs a base with calls: --diff_base=OLD");
  return Gate(view, options).Check();
}

}  // namespace tally::pprof
