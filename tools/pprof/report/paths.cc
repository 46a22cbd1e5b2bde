#include "tools/pprof/report/paths.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace tally::pprof {
namespace {

// The function at a depth of a call or a path; kNone above its root.
Index FunctionAt(const Profile& profile, const Sample& sample, Index depth) {
  if (depth >= sample.depth) return kNone;
  return profile.locations[profile.Stack(sample)[depth]].lines.back().function;
}

struct Verdict {
  bool is_focus = false;
  bool is_ignored = false;
  bool operator==(const Verdict&) const = default;
};

// By function, as its frames in calls and paths were judged.
std::vector<Verdict> JudgeFunctions(const View& view) {
  std::vector<Verdict> verdicts(view.profile.functions.size());
  for (const Frame& frame : view.frames) {
    if (!view.profile.locations[frame.location].is_function) continue;
    verdicts[frame.function].is_focus |= frame.is_focus;
    verdicts[frame.function].is_ignored |= frame.is_ignored;
  }
  return verdicts;
}

// By callee and caller: the calls on the edge, less those on the paths that end in it.
std::map<std::pair<Index, Index>, int64_t> EdgesLessPaths(const Profile& profile) {
  const Index calls = *profile.CallsType(), paths = *profile.FindType(kPathCallsType);
  std::map<std::pair<Index, Index>, int64_t> differences;
  for (size_t i = 0; i < profile.samples.size(); ++i) {
    const Sample& sample = profile.samples[i];
    const int64_t difference = profile.Value(i, calls) - profile.Value(i, paths);
    if (difference == 0 || sample.depth == 0) continue;
    differences[{FunctionAt(profile, sample, 0), FunctionAt(profile, sample, 1)}] += difference;
  }
  return differences;
}

// The value `calls` was filtered by its callee and caller alone, and would disagree with the
// counts.
void TakeValueFromCalls(View& view, int64_t focused) {
  view.stacks = view.calls;
  std::erase_if(view.stacks, [](const Stack& call) { return call.value == 0; });
  view.excluded.clear();
  view.focused = focused;
  view.selected = 0;
  for (const Stack& call : view.stacks) view.selected += call.value;
}

}  // namespace

bool PathsHoldAllCalls(const Profile& profile) {
  if (!profile.FindType(kPathCallsType) || !profile.CallsType()) return false;
  std::vector<int64_t> missing(profile.functions.size());
  for (const auto& [edge, difference] : EdgesLessPaths(profile)) missing[edge.first] += difference;
  return std::all_of(missing.begin(), missing.end(), [](int64_t calls) { return calls == 0; });
}

bool PathsCanNarrowCalls(const View& view) {
  if (!view.SelectsStacks() || !view.has_calls || !view.profile.FindType(kPathCallsType) ||
      view.options.granularity >= Granularity::kLines || view.options.own) {
    return false;
  }
  const std::vector<Verdict> verdicts = JudgeFunctions(view);
  for (const Frame& frame : view.frames) {
    if (Verdict{frame.is_focus, frame.is_ignored} != verdicts[frame.function]) return false;
  }
  return PathsHoldAllCalls(view.profile);
}

void NarrowCallsToPaths(View& view) {
  const Profile& profile = view.profile;
  // Paths fold recursion, and so name a wrong caller for some calls. Such a callee gets none.
  std::vector<bool> has_false_callers(profile.functions.size());
  for (const auto& [edge, difference] : EdgesLessPaths(profile)) {
    if (difference != 0) has_false_callers[edge.first] = true;
  }
  const auto key = [&](const Sample& sample) {
    const Index callee = FunctionAt(profile, sample, 0);
    return std::tuple(callee, has_false_callers[callee] ? kNone : FunctionAt(profile, sample, 1),
                      sample.labels, sample.from_base);
  };
  struct PathEdge {
    std::vector<Stack*> sites;
    int64_t all = 0;
    int64_t kept = 0;
    Index caller = kNone;  // Its location on the paths.
  };
  std::map<std::tuple<Index, Index, Index, bool>, PathEdge> edges;
  for (Stack& call : view.calls) {
    const Sample& sample = profile.samples[call.sample];
    if (has_false_callers[FunctionAt(profile, sample, 0)]) {
      call.is_from_unknown |= call.frames.size() > 1;
      call.frames = call.frames.first(1);
    }
    if (call.value == 0) continue;
    PathEdge& edge = edges[key(sample)];
    edge.sites.push_back(&call);
    edge.all += call.value;
  }

  const std::vector<Verdict> verdicts = JudgeFunctions(view);
  const Index paths = *profile.FindType(kPathCallsType);
  int64_t focused = 0;
  for (size_t i = 0; i < profile.samples.size(); ++i) {
    const Sample& path = profile.samples[i];
    if (profile.Value(i, paths) == 0 || path.depth == 0) continue;
    Verdict sum{.is_focus = view.options.focus.empty()};
    for (Index depth = 0; depth < path.depth; ++depth) {
      const Verdict& verdict = verdicts[FunctionAt(profile, path, depth)];
      sum = {sum.is_focus || verdict.is_focus, sum.is_ignored || verdict.is_ignored};
    }
    // There is no such call if --hide or a filter on labels removed it.
    const auto edge = edges.find(key(path));
    if (!sum.is_focus || edge == edges.end()) continue;
    focused += profile.Value(i, paths);
    if (sum.is_ignored) continue;
    edge->second.kept += profile.Value(i, paths);
    if (path.depth > 1) edge->second.caller = profile.Stack(path)[1];
  }

  // Paths do not tell call sites apart, so a part of an edge goes to the caller as a whole.
  std::vector<Index> frame_of(profile.locations.size());
  for (Index frame = 0; frame < view.frames.size(); ++frame) {
    frame_of[view.frames[frame].location] = frame;
  }
  for (const auto& [ends, edge] : edges) {
    if (edge.kept == edge.all) continue;
    for (Stack* site : edge.sites) site->value = 0;
    Stack& whole = *edge.sites.front();
    whole.value = edge.kept;
    if (whole.frames.size() == 1) continue;
    // A hidden caller has given way to another.
    const bool is_same = edge.caller != kNone && view.frames[frame_of[edge.caller]].function ==
                                                     view.frames[whole.frames[1]].function;
    view.SetCaller(whole, is_same ? frame_of[edge.caller] : whole.frames[1]);
  }
  if (view.type == *profile.CallsType()) TakeValueFromCalls(view, focused);
}

}  // namespace tally::pprof
