// --timeline: the calls that took unusually long, with what they did, and the longest lock waits.
#include <algorithm>
#include <functional>
#include <map>
#include <unordered_map>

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

  std::string Text() const {
    const bool has_calls =
        std::ranges::any_of(lanes_, [](const LaneView& lane) { return !lane.calls.empty(); });
    return TimelineSummary(view_.profile) + '\n' + (has_calls ? Calls() + Hanging() : Stays()) +
           Waits();
  }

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
    std::vector<Call> shown;
    Told told;
    for (const Call& call : Candidates()) {
      if (shown.size() == most_rows_) break;
      if (told.IsNews(call)) shown.push_back(call);
    }
    if (shown.empty()) return "\nNo call took twice as long as is usual for its function.\n";
    return Table(view_.options.focus.empty() ? "Unusually slow calls" : "The slowest calls", shown);
  }

  // A function that has never returned has no median to exceed.
  std::string Hanging() const {
    std::vector<Call> calls;
    for (const LaneView& lane : lanes_) {
      std::vector<bool> has_unfinished_callee(lane.calls.size());
      for (Index index = lane.calls.size(); index-- > 0;) {
        const Bar& bar = lane.calls[index];
        if (!bar.call->is_unfinished) continue;
        if (bar.parent != kNone) has_unfinished_callee[bar.parent] = true;
        if (has_unfinished_callee[index] || MedianOf(bar) || !view_.options.focus.empty()) continue;
        calls.push_back({&lane, index, static_cast<double>(bar.call->took)});
      }
    }
    std::ranges::stable_sort(calls, std::greater(), &Call::excess);
    calls.resize(std::min(calls.size(), most_rows_));
    return calls.empty() ? "" : Table("Calls of functions that never returned", calls);
  }

  std::string Table(std::string_view title, const std::vector<Call>& shown) const {
    std::string out = fmt::format("\n{}:\n{}", title, Row("took", "median", "at", "call"));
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

  // One delay makes a whole chain of calls slow, and is told once. Calls must come largest first.
  class Told {
   public:
    bool IsNews(const Call& call) {
      const std::vector<Bar>& calls = call.lane->calls;
      const auto explains = [&](const auto& excesses, Index index) {
        const auto entry = excesses.find(&calls[index]);
        return entry != excesses.end() && 2 * call.excess > entry->second;
      };
      if (explains(below_, call.index)) return false;
      Index at = call.index;
      for (size_t steps = 0; at != kNone && steps < kLongestChain; ++steps, at = calls[at].parent) {
        if (explains(own_, at)) return false;
      }
      own_[&call.bar()] = call.excess;
      at = call.index;
      while (at != kNone && below_.try_emplace(&calls[at], call.excess).second)
        at = calls[at].parent;
      return true;
    }

   private:
    static constexpr size_t kLongestChain = 1000;

    // The excess that was told of a call itself, and the largest of any below it.
    std::unordered_map<const Bar*, double> own_, below_;
  };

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
    const auto first =
        std::ranges::lower_bound(lane.samples, 2 * bar.start - bar.end, {},
                                 [](const Stretch& each) { return each.event->start; });
    for (const Stretch& sample : std::span(first, lane.samples.end())) {
      const Event& event = *sample.event;
      if (event.start > bar.end) break;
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
    return fmt::format("sampled: {} for ~{}, mostly in {}", StateOf(most),
                       Time(by_state[most.state]), Where(most));
  }

  static std::string_view StateOf(const Stretch& sample) {
    return sample.state != 0 ? kStateNames[sample.state] : "running";
  }

  // The innermost function, and the user's own that led there.
  std::string Where(const Stretch& sample) const {
    std::string place = PlaceOf(view_, own_, sample.frames, 1);
    if (sample.frames.empty()) return place;
    const std::string leaf = Printable(view_.FunctionOf(sample.frames.front()).name);
    return place == leaf || place.starts_with(leaf + " (") ? place : leaf + " < " + place;
  }

  // Without calls, all that stands out is where a thread was seen blocked for long.
  std::string Stays() const {
    std::vector<std::pair<const Stretch*, const LaneView*>> stays;
    for (const LaneView& lane : lanes_) {
      for (const Stretch& sample : lane.samples) {
        if (sample.event->cpu == 0) stays.emplace_back(&sample, &lane);
      }
    }
    if (stays.empty()) return "";
    KeepLongest(stays);
    std::string out = "\nThe longest waits, as sampled:\n" + Row("took", "", "at", "state");
    for (const auto& [stay, lane] : stays) {
      out += Row("~" + Time(stay->event->weight()), "", Time(stay->event->start),
                 fmt::format("{}, in {}, on {}", StateOf(*stay), Where(*stay), lane->Title()));
    }
    return out;
  }

  void KeepLongest(std::vector<std::pair<const Stretch*, const LaneView*>>& stretches) const {
    std::ranges::stable_sort(stretches, std::greater(),
                             [](const auto& each) { return each.first->event->weight(); });
    stretches.resize(std::min(stretches.size(), most_rows_));
  }

  std::string Waits() const {
    std::vector<std::pair<const Stretch*, const LaneView*>> waits;
    for (const LaneView& lane : lanes_) {
      for (const Stretch& wait : lane.waits) waits.emplace_back(&wait, &lane);
    }
    if (waits.empty()) return "";
    KeepLongest(waits);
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
