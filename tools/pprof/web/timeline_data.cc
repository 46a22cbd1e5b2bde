#include "tools/pprof/web/timeline_data.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <unordered_map>

#include "tools/pprof/report/places.h"
#include "tools/pprof/report/timeline_view.h"
#include "tools/pprof/web/figure_lists.h"

namespace tally::pprof {
namespace {

using Json = nlohmann::json;

// Rows of numbers as one text, which the page parses only when it needs them.
void Append(std::string& out, std::initializer_list<int64_t> row) {
  for (const int64_t number : row) AppendNumber(out.empty() ? out : out += ',', number);
}

class Writer {
 public:
  Writer(const View& view, Graph& names, std::span<const Index> thread_of)
      : view_(view), graph_(view, {}), names_(names), thread_of_(thread_of) {}

  Json Write() {
    const Timeline& timeline = *view_.profile.timeline;
    Json lanes = Json::array();
    for (const LaneView& lane : LayOutTimeline(view_)) lanes.push_back(LaneData(lane));
    return {{"duration", timeline.duration},
            {"shortestCall", timeline.detail.shortest_call_ns},
            {"shortestWait", timeline.detail.shortest_wait_ns},
            {"summary", TimelineSummary(view_.profile)},
            {"states", kStateNames},
            {"lanes", std::move(lanes)},
            {"places", places_},
            {"stacks", stacks_},
            {"locks", locks_}};
  }

 private:
  Json LaneData(const LaneView& lane) {
    const bool is_sampled = lane.calls.empty();
    const std::vector<Bar> sampled = is_sampled ? lane.SampledBars(view_) : std::vector<Bar>();
    const std::vector<Bar>& bars = is_sampled ? sampled : lane.calls;
    std::vector<int64_t> first_row(1);  // By track, and then the number of rows.
    for (const Bar& bar : bars) {
      first_row.resize(std::max<size_t>(first_row.size(), bar.track + 2));
      first_row[bar.track + 1] = std::max<int64_t>(first_row[bar.track + 1], bar.depth + 1);
    }
    std::partial_sum(first_row.begin(), first_row.end(), first_row.begin());

    std::set<Index> threads;
    std::string bar_text, samples, waits;
    int64_t last_start = 0;
    for (const Bar& bar : bars) {
      const Event* call = bar.call;
      if (call != nullptr) threads.insert(thread_of_[view_.profile.samples[call->sample].labels]);
      Append(bar_text, {bar.start - std::exchange(last_start, bar.start), bar.end - bar.start,
                        first_row[bar.track] + bar.depth, FunctionOf(bar.frame),
                        call != nullptr ? call->took : 0, call != nullptr && call->is_unfinished});
    }
    for (const Stretch& sample : lane.samples) {
      const Event& event = *sample.event;
      threads.insert(thread_of_[sample.labels]);
      Append(samples, {event.start, event.end, thread_of_[sample.labels], StackOf(sample),
                       sample.state, event.cpu, event.wall});
    }
    for (const Stretch& wait : lane.waits) {
      threads.insert(thread_of_[wait.labels]);
      Append(waits, {wait.start, wait.end, thread_of_[wait.labels], StackOf(wait), LockOf(wait),
                     wait.event->is_unfinished});
    }
    return {{"title", lane.Title()},   {"threads", threads},
            {"isSampled", is_sampled}, {"rows", first_row.back()},
            {"bars", bar_text},        {"samples", samples},
            {"waits", waits}};
  }

  Index FunctionOf(Index frame) {
    names_.nodes[graph_.node_of[frame]].is_shown = true;
    return graph_.node_of[frame];
  }

  Index PlaceOf(Index frame) {
    const auto [entry, is_new] = place_numbers_.try_emplace(frame, place_numbers_.size());
    const Frame& place = view_.frames[frame];
    if (is_new) Append(places_, {FunctionOf(frame), place.file, place.line});
    return entry->second;
  }

  Index StackOf(const Stretch& stretch) {
    const auto [entry, is_new] =
        stack_numbers_.try_emplace(stretch.event->sample, stack_numbers_.size());
    if (!is_new) return entry->second;
    Append(stacks_, {std::ssize(stretch.frames)});
    for (size_t at = stretch.frames.size(); at-- > 0;)
      Append(stacks_, {PlaceOf(stretch.frames[at])});
    return entry->second;
  }

  Index LockOf(const Stretch& wait) {
    const auto [entry, is_new] = lock_numbers_.try_emplace(wait.labels, locks_.size());
    if (is_new) locks_.push_back(LockIdentity(view_.profile, wait.labels).Name());
    return entry->second;
  }

  const View& view_;
  const Graph graph_;
  Graph& names_;
  const std::span<const Index> thread_of_;

  std::string places_, stacks_;
  std::vector<std::string> locks_;
  std::unordered_map<Index, Index> place_numbers_;  // By frame.
  std::unordered_map<Index, Index> stack_numbers_;  // By sample.
  std::unordered_map<Index, Index> lock_numbers_;   // By label set.
};

}  // namespace

Json TimelineData(const View& view, Graph& names, std::span<const Index> thread_of) {
  return Writer(view, names, thread_of).Write();
}

}  // namespace tally::pprof
