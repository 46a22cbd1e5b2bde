// --timeline: the calls that took unusually long, with what they did, and the longest lock waits.
#include <algorithm>
#include <functional>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/latency.h"
#include "tools/pprof/report/places.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/timeline_view.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

constexpr int64_t kRowsShown = 10;
constexpr size_t kFramesShown = 3;
constexpr size_t kCalleesShown = 4;

// A call stands out if it took this many times its function's median.
constexpr double kUnusual = 2;

class TimelineText {
 public:
  explicit TimelineText(const View& view)
      : view_(view), lanes_(LayOutTimeline(view)), own_(view.profile, view.options) {
    const int64_t most = view.options.node_count.value_or(kRowsShown);
    most_rows_ = most != 0 ? most : SIZE_MAX;
    FindMedians();
  }

  std::string Text() const { return TimelineSummary(view_.profile) + '\n' + Calls() + Waits(); }

 private:
  struct Call {
    const LaneView* lane;
    Index index;
    double excess;  // Over the median.

    const Bar& bar() const { return lane->calls[index]; }
  };

  void FindMedians() {
    if (!view_.profile.FindType(kTimedType)) return;
    const View timed(view_.profile, ForTimedCalls(view_.profile, {}), ValueUse::kTime);
    std::map<Index, Latency> latencies;
    for (const Stack& bucket : TimedBuckets(timed)) {
      latencies[timed.frames[bucket.frames.front()].function].Add(timed, bucket);
    }
    for (const auto& [function, latency] : latencies) medians_[function] = latency.Percentile(50);
  }

  std::optional<double> MedianOf(const Bar& bar) const {
    const auto entry = medians_.find(view_.frames[bar.frame].function);
    return entry != medians_.end() ? std::optional(entry->second) : std::nullopt;
  }

  // With --focus, the matching functions' calls, however usual.
  std::vector<Call> Candidates() const {
    std::vector<Call> calls;
    for (const LaneView& lane : lanes_) {
      for (Index index = 0; index < lane.calls.size(); ++index) {
        const Bar& bar = lane.calls[index];
        const auto took = static_cast<double>(bar.call->took);
        const std::optional<double> median = MedianOf(bar);
        if (!view_.options.focus.empty()) {
          if (view_.frames[bar.frame].is_focus) calls.push_back({&lane, index, took});
        } else if (median && took > kUnusual * *median) {
          calls.push_back({&lane, index, took - *median});
        }
      }
    }
    std::ranges::stable_sort(calls, std::greater(), &Call::excess);
    return calls;
  }

  std::string Calls() const {
    if (std::ranges::all_of(lanes_, [](const LaneView& lane) { return lane.calls.empty(); })) {
      return "";
    }
    std::vector<Call> shown;
    for (const Call& call : Candidates()) {
      if (shown.size() == most_rows_) break;
      if (!IsPartOfAny(call, shown)) shown.push_back(call);
    }
    if (shown.empty()) return "\nNo call took twice as long as is usual for its function.\n";
    std::string out = fmt::format(
        "\n{}:\n{}", view_.options.focus.empty() ? "Unusually slow calls" : "The slowest calls",
        Row("took", "median", "at", "call"));
    for (const Call& call : shown) {
      const Bar& bar = call.bar();
      const std::optional<double> median = MedianOf(bar);
      out +=
          Row(Time(bar.call->took), median ? Time(*median) : "-", Time(bar.start),
              fmt::format("{}{}, on {}", Callers(call), Unfinished(*bar.call), call.lane->Title()));
      for (const std::string& line : {Callees(call), Meanwhile(*call.lane, bar)}) {
        if (!line.empty()) out += Row("", "", "", "  " + line);
      }
    }
    return out;
  }

  // One delay makes a whole chain of calls slow, and is told once.
  static bool IsPartOfAny(const Call& call, const std::vector<Call>& shown) {
    const Bar& bar = call.bar();
    return std::ranges::any_of(shown, [&](const Call& other) {
      const Bar& told = other.bar();
      return other.lane == call.lane && told.track == bar.track && told.start < bar.end &&
             bar.start < told.end && 2 * call.excess > other.excess;
    });
  }

  std::string Callers(const Call& call) const {
    std::vector<std::string> names;
    for (Index at = call.index; at != kNone && names.size() < kFramesShown;) {
      names.push_back(NameOf(call.lane->calls[at]));
      at = call.lane->calls[at].parent;
    }
    return Join(names, " < ");
  }

  // Down the longest callee of each, while that explains much of the call.
  std::string Callees(const Call& call) const {
    const std::vector<Bar>& calls = call.lane->calls;
    std::vector<std::string> steps;
    for (Index at = call.index; steps.size() < kCalleesShown;) {
      Index longest = kNone;
      for (Index next = at + 1; next < calls.size() && calls[next].start <= calls[at].end; ++next) {
        if (calls[next].parent != at) continue;
        if (longest == kNone || calls[next].call->took > calls[longest].call->took) longest = next;
      }
      if (longest == kNone || calls[longest].call->took < call.bar().call->took / 4) break;
      at = longest;
      steps.push_back(fmt::format("{} {}", NameOf(calls[at]), Time(calls[at].call->took)));
    }
    return steps.empty() ? "" : "in " + Join(steps, " > ");
  }

  // The state and the place that most of its samples show. A sample that is mostly outside the
  // call says nothing of it.
  std::string Meanwhile(const LaneView& lane, const Bar& bar) const {
    std::map<Index, std::pair<int64_t, const Stretch*>> by_sample;
    for (const Stretch& sample : lane.samples) {
      const Event& event = *sample.event;
      const int64_t overlap = std::min(event.end, bar.end) - std::max(event.start, bar.start);
      if (2 * overlap <= event.length()) continue;
      auto& [weight, example] = by_sample[event.sample];
      weight += std::min(event.weight(), overlap);
      example = &sample;
    }
    std::map<Index, int64_t> by_state;
    for (const auto& [index, sum] : by_sample) by_state[sum.second->state] += sum.first;
    const auto weight_of = [&](const auto& entry) {
      return std::pair(by_state[entry.second.second->state], entry.second.first);
    };
    if (by_sample.empty()) return "";
    const Stretch& most = *std::ranges::max_element(by_sample, {}, weight_of)->second.second;
    const std::string leaf = most.frames.empty() ? "" : view_.FunctionOf(most.frames[0]).name;
    const std::string place = PlaceOf(view_, own_, most.frames, 1);
    return fmt::format("sampled: {} for ~{}, mostly in {}",
                       most.state != 0 ? kStateNames[most.state] : "running",
                       Time(by_state[most.state]),
                       place.starts_with(leaf) ? place : Printable(leaf) + " < " + place);
  }

  std::string Waits() const {
    std::vector<std::pair<const Stretch*, const LaneView*>> waits;
    for (const LaneView& lane : lanes_) {
      for (const Stretch& wait : lane.waits) waits.emplace_back(&wait, &lane);
    }
    if (waits.empty()) return "";
    std::ranges::stable_sort(waits, std::greater(),
                             [](const auto& wait) { return wait.first->event->length(); });
    waits.resize(std::min(waits.size(), most_rows_));
    std::string out = "\nThe longest waits for locks:\n" + Row("took", "", "at", "lock");
    for (const auto& [wait, lane] : waits) {
      out += Row(Time(wait->event->length()), "", Time(wait->event->start),
                 fmt::format("{}{}, in {}, on {}", LockIdentity(view_.profile, wait->labels).Name(),
                             Unfinished(*wait->event), PlaceOf(view_, own_, wait->frames, 2),
                             lane->Title()));
    }
    return out;
  }

  static std::string Row(std::string_view took, std::string_view median, std::string_view at,
                         std::string_view text) {
    return fmt::format("{:>10} {:>10} {:>10}  {}\n", took, median, at, text);
  }
  static std::string_view Unfinished(const Event& event) {
    return event.is_unfinished ? " (unfinished)" : "";
  }
  std::string NameOf(const Bar& bar) const { return Printable(view_.FunctionOf(bar.frame).name); }
  std::string Time(double time) const { return Scaled(time, "nanoseconds", view_.options.unit); }

  const View& view_;
  const std::vector<LaneView> lanes_;
  const OwnCode own_;
  size_t most_rows_;
  std::map<Index, double> medians_;  // By function.
};

}  // namespace

std::string TimelineReport(const View& view) { return TimelineText(view).Text(); }

}  // namespace tally::pprof
