#include "tools/pprof/report/timeline_view.h"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <unordered_map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/filters.h"
#include "tools/pprof/report/states.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

template <typename T>
using SmallestFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

// A call that ended while the profile was being written may also be there as unfinished.
void DropDuplicates(std::vector<Bar>& calls) {
  std::map<std::pair<int64_t, Index>, bool> has_ended;  // By start and sample.
  std::map<std::pair<int64_t, Index>, int64_t> seen_until;
  for (const Bar& bar : calls) {
    if (bar.call->is_unfinished) seen_until[{bar.start, bar.call->sample}] = bar.end;
  }
  for (const Bar& bar : calls) {
    const auto seen = seen_until.find({bar.start, bar.call->sample});
    if (seen == seen_until.end() || bar.call->is_unfinished) continue;
    // All that began before the profile have the same start.
    has_ended[seen->first] |= bar.start != 0 || bar.end >= seen->second;
  }
  std::erase_if(calls, [&](const Bar& bar) {
    return bar.call->is_unfinished && has_ended[{bar.start, bar.call->sample}];
  });
}

// A call names its caller by that one's start. Calls that began before the profile share theirs.
void FindCallers(std::vector<Bar>& calls) {
  std::ranges::sort(calls, [](const Bar& a, const Bar& b) {
    return std::tie(a.start, b.end, b.call) < std::tie(b.start, a.end, a.call);
  });
  std::unordered_map<int64_t, Index> innermost;  // By start.
  std::vector<int64_t> busy_until(calls.size());
  for (Index index = 0; index < calls.size(); ++index) {
    Bar& bar = calls[index];
    const auto holds = [&](const Bar& other) {
      return other.call->is_unfinished || other.end >= bar.end;
    };
    if (const auto entry = innermost.find(bar.call->caller_start); entry != innermost.end()) {
      Index& caller = entry->second;
      while (!holds(calls[caller]) && calls[caller].parent != kNone &&
             calls[calls[caller].parent].start == entry->first) {
        caller = calls[caller].parent;
      }
      if (holds(calls[caller]) && busy_until[caller] <= bar.start) {
        bar.parent = caller;
        busy_until[caller] = bar.call->is_unfinished ? INT64_MAX : bar.end;
      }
    }
    innermost[bar.start] = index;
  }
  // One that was unfinished went on for at least as long as its callees.
  for (size_t index = calls.size(); index-- > 0;) {
    const Bar& bar = calls[index];
    if (bar.parent != kNone) calls[bar.parent].end = std::max(calls[bar.parent].end, bar.end);
  }
}

// A call's stack is the chain of its callers.
class CallFilter {
 public:
  explicit CallFilter(const View& view) : options_(view.options) {
    const FrameFilter filter(view.profile, options_);
    verdicts_.reserve(view.frames.size());
    for (const Frame& frame : view.frames) {
      const Location& location = view.profile.locations[frame.location];
      verdicts_.push_back(location.is_function
                              ? filter.Judge(location, {frame.function, frame.file, frame.line})
                              : FrameVerdict());
    }
  }

  void Apply(std::vector<Bar>& calls) const {
    std::vector<Path> paths(calls.size());
    const Path root = {options_.focus.empty(), options_.show_from.empty()};
    for (Index index = 0; index < calls.size(); ++index) {
      const Bar& bar = calls[index];
      const FrameVerdict& verdict = verdicts_[bar.frame];
      const Path& above = bar.parent != kNone ? paths[bar.parent] : root;
      const bool is_cut = above.is_cut || above.cuts_callees || verdict.is_ignored;
      paths[index] = {above.has_focus || verdict.is_focus, above.has_begun || verdict.cuts_callers,
                      is_cut, verdict.cuts_callees};
    }
    for (size_t index = calls.size(); index-- > 0;) {
      const Index parent = calls[index].parent;
      if (parent != kNone)
        paths[parent].has_focus |= paths[index].has_focus && !paths[index].is_cut;
    }

    std::vector<Bar> kept;
    std::vector<Index> nearest_kept(calls.size());
    for (Index index = 0; index < calls.size(); ++index) {
      Bar bar = calls[index];
      const Path& path = paths[index];
      nearest_kept[index] = bar.parent = bar.parent != kNone ? nearest_kept[bar.parent] : kNone;
      if (!path.has_focus || !path.has_begun || path.is_cut || verdicts_[bar.frame].is_hidden) {
        continue;
      }
      nearest_kept[index] = kept.size();
      kept.push_back(bar);
    }
    calls = std::move(kept);
  }

 private:
  struct Path {
    bool has_focus = false;
    bool has_begun = false;  // By --show_from.
    bool is_cut = false;
    bool cuts_callees = false;
  };

  const ReportOptions& options_;
  std::vector<FrameVerdict> verdicts_;  // By frame.
};

void AssignRows(std::vector<Bar>& calls) {
  SmallestFirst<std::pair<int64_t, Index>> busy;  // Tracks, by their end.
  SmallestFirst<Index> free;
  for (Bar& bar : calls) {
    if (bar.parent != kNone) {
      bar.depth = calls[bar.parent].depth + 1;
      bar.track = calls[bar.parent].track;
      continue;
    }
    for (; !busy.empty() && busy.top().first <= bar.start; busy.pop()) free.push(busy.top().second);
    if (free.empty()) free.push(busy.size());
    bar.track = free.top();
    free.pop();
    busy.emplace(bar.end, bar.track);
  }
}

void DivideTime(std::vector<Stretch>& stretches) {
  std::ranges::stable_sort(stretches, {}, &Stretch::start);
  int64_t taken_until = 0;
  for (Stretch& stretch : stretches) {
    stretch.start = std::max(stretch.start, taken_until);
    taken_until = stretch.end =
        std::clamp(stretch.end, stretch.start, stretch.start + stretch.event->weight());
  }
}

}  // namespace

std::string LaneView::Title() const {
  const std::string name = lane->name.empty() ? "thread" : Printable(lane->name);
  return lane->thread != 0 ? fmt::format("{} ({})", name, lane->thread) : name;
}

std::vector<Bar> LaneView::SampledBars(const View& view) const {
  std::vector<Bar> bars;
  std::vector<Index> open;  // By depth.
  for (const Stretch& sample : samples) {
    if (sample.end == sample.start) continue;
    // A gap that is shorter than the sample is within the doubt about its time.
    if (!open.empty() && sample.start - bars[open.front()].end > sample.end - sample.start) {
      open.clear();
    }
    const Index size = sample.frames.size();
    for (Index depth = 0; depth < size; ++depth) {
      const Index frame = sample.frames[size - 1 - depth];
      if (depth < open.size() &&
          view.frames[bars[open[depth]].frame].function == view.frames[frame].function) {
        bars[open[depth]].end = sample.end;
        continue;
      }
      open.resize(depth);
      bars.push_back(
          {sample.start, sample.end, frame, nullptr, depth > 0 ? open.back() : kNone, depth});
      open.push_back(bars.size() - 1);
    }
    open.resize(size);
  }
  return bars;
}

std::vector<LaneView> LayOutTimeline(const View& view) {
  const Profile& profile = view.profile;
  if (!profile.timeline) {
    Fail(
        "the profile has no timeline: record it with `tallyprof --timeline` or "
        "CPUPROFILE_TIMELINE=1, and give no base");
  }
  std::vector<const Stack*> stack_of(profile.samples.size());
  for (const Stack& stack : view.stacks) stack_of[stack.sample] = &stack;
  std::vector<Index> frame_of(profile.locations.size(), kNone);
  for (size_t frame = view.frames.size(); frame-- > 0;)
    frame_of[view.frames[frame].location] = frame;
  const std::vector<bool> has_wanted_labels = SelectLabels(profile, view.options);
  const std::vector<Index> states = StatesOfLabels(profile);

  std::vector<LaneView> lanes;
  lanes.reserve(profile.timeline->lanes.size());
  for (const Lane& lane : profile.timeline->lanes) lanes.push_back({&lane, {}, {}, {}});
  for (const Event& event : profile.timeline->events) {
    const Sample& sample = profile.samples[event.sample];
    LaneView& lane = lanes[event.lane];
    if (event.kind == EventKind::kCall) {
      if (!has_wanted_labels[sample.labels]) continue;
      lane.calls.push_back({event.start, event.end, frame_of[profile.Stack(sample)[0]], &event});
    } else if (const Stack* stack = stack_of[event.sample]) {
      (event.kind == EventKind::kSample ? lane.samples : lane.waits)
          .push_back({&event, stack->frames, sample.labels, states[sample.labels], event.start,
                      event.end});
    }
  }
  const CallFilter filter(view);
  for (LaneView& lane : lanes) {
    DropDuplicates(lane.calls);
    FindCallers(lane.calls);
    filter.Apply(lane.calls);
    AssignRows(lane.calls);
    DivideTime(lane.samples);
    DivideTime(lane.waits);
  }
  std::erase_if(lanes, [](const LaneView& lane) {
    return lane.calls.empty() && lane.samples.empty() && lane.waits.empty();
  });
  const auto order = [](const LaneView& view) {
    return std::tuple(view.lane->process, view.lane->thread == 0, view.lane->thread);
  };
  std::ranges::stable_sort(lanes, {}, order);
  return lanes;
}

std::string TimelineSummary(const Profile& profile) {
  const Timeline& timeline = *profile.timeline;
  const TimelineDetail& detail = timeline.detail;
  const auto time = [](int64_t nanoseconds) { return Scaled(nanoseconds, "nanoseconds"); };
  const auto count = [&](EventKind kind) {
    return std::ranges::count(timeline.events, kind, &Event::kind);
  };
  const auto longest = [&](EventKind kind, std::string_view noun, int64_t shortest) {
    return shortest == 0 ? fmt::format("every {} ({})", noun, count(kind))
                         : fmt::format("every {} that lasted {} or more ({})", noun, time(shortest),
                                       count(kind));
  };
  std::vector<std::string> parts;
  const bool has_calls = count(EventKind::kCall) != 0 || detail.shortest_call_ns != 0;
  if (has_calls) parts.push_back(longest(EventKind::kCall, "call", detail.shortest_call_ns));
  if (profile.FindType("delay")) {
    parts.push_back(longest(EventKind::kLockWait, "lock wait", detail.shortest_wait_ns));
  }
  parts.push_back(detail.grain_ns == 0
                      ? longest(EventKind::kSample, "sample", 0)
                      : fmt::format("samples, thinned to one for each state in {} ({})",
                                    time(detail.grain_ns), count(EventKind::kSample)));
  if (parts.size() > 1) parts.back().insert(0, "and ");
  return fmt::format("The timeline of {} has {}.{}", time(timeline.duration),
                     Join(parts, parts.size() > 2 ? ", " : " "),
                     has_calls ? "" : " Calls need -finstrument-functions.");
}

}  // namespace tally::pprof
