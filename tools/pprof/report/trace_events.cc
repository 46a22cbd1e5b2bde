// --trace_events: Chrome's trace format, for Perfetto. Events of one track must nest, so a thread's
// calls have its own id, and its samples, lock waits and further stacks get ids that no thread has.
#include <iterator>
#include <set>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/json_text.h"
#include "tools/pprof/report/places.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/timeline_view.h"

namespace tally::pprof {
namespace {

constexpr int64_t kFirstSpareId = 1 << 22;  // Linux's PID_MAX_LIMIT.
constexpr size_t kFramesShown = 8;

// Exact, so that events that end together still nest.
std::string Microseconds(int64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

class TraceWriter {
 public:
  explicit TraceWriter(const View& view) : view_(view), names_(view.profile.functions.size()) {}

  std::string Write() {
    const std::vector<LaneView> lanes = LayOutTimeline(view_);
    out_ = fmt::format(R"({{"displayTimeUnit":"ns","otherData":{},"traceEvents":[)",
                       Dump({{"timeline", TimelineSummary(view_.profile)}}));
    for (const LaneView& lane : lanes) {
      if (std::exchange(process_, lane.lane->process) != process_ || &lane == lanes.data()) {
        AddMetadata("process_name", process_, {{"name", lane.lane->program}});
      }
      AddLane(lane);
    }
    return out_ + "]}\n";
  }

 private:
  void AddLane(const LaneView& lane) {
    AddCalls(lane);
    if (!lane.samples.empty()) {
      AddStates(lane, AddTrack(lane.Title() + ": states"));
      if (lane.calls.empty()) AddSampledBars(lane, AddTrack(lane.Title() + ": sampled stacks"));
    }
    if (lane.waits.empty()) return;
    const int64_t track = AddTrack(lane.Title() + ": lock waits");
    for (const Stretch& wait : lane.waits) {
      OrderedJson arguments = {{"stack", StackOf(wait)}};
      if (wait.event->is_unfinished) arguments["unfinished"] = true;
      AddEvent(Dump(LockIdentity(view_.profile, wait.labels).Name()), "lock", track, wait.start,
               wait.end, Dump(arguments));
    }
  }

  void AddCalls(const LaneView& lane) {
    std::vector<int64_t> tracks;
    for (const Bar& bar : lane.calls) {
      if (bar.track == tracks.size()) {
        tracks.push_back(tracks.empty()
                             ? AddTrack(lane.lane->name, lane.lane->thread)
                             : AddTrack(fmt::format("{}: stack {}", lane.Title(), bar.track + 1)));
      }
      AddEvent(NameOf(bar.frame), "call", tracks[bar.track], bar.start, bar.end,
               fmt::format(R"({{"without_hooks_ns":{}{}}})", bar.call->took,
                           bar.call->is_unfinished ? R"(,"unfinished":true)" : ""));
    }
  }

  void AddStates(const LaneView& lane, int64_t track) {
    for (const Stretch& sample : lane.samples) {
      if (sample.end == sample.start) continue;
      AddEvent(Dump(sample.state != 0 ? kStateNames[sample.state] : "sample"), "state", track,
               sample.start, sample.end, Dump({{"stack", StackOf(sample)}}));
    }
  }

  void AddSampledBars(const LaneView& lane, int64_t track) {
    for (const Bar& bar : lane.SampledBars(view_)) {
      AddEvent(NameOf(bar.frame), "sample", track, bar.start, bar.end, "{}");
    }
  }

  int64_t AddTrack(const std::string& name, int64_t thread = 0) {
    // Summed profiles may come from containers that have the same ids.
    const bool is_free =
        thread != 0 && thread < kFirstSpareId && threads_.emplace(process_, thread).second;
    const int64_t position = tracks_++, id = is_free ? thread : kFirstSpareId + position;
    AddMetadata("thread_name", id, {{"name", name}});
    AddMetadata("thread_sort_index", id, {{"sort_index", position}});
    return id;
  }

  void AddMetadata(std::string_view name, int64_t track, const OrderedJson& arguments) {
    NextRow(out_) +=
        Dump({{"name", name}, {"ph", "M"}, {"pid", process_}, {"tid", track}, {"args", arguments}});
  }

  // `name` and `arguments` are JSON.
  void AddEvent(std::string_view name, std::string_view category, int64_t track, int64_t start,
                int64_t end, std::string_view arguments) {
    fmt::format_to(
        std::back_inserter(NextRow(out_)),
        R"({{"name":{},"cat":"{}","ph":"X","ts":{},"dur":{},"pid":{},"tid":{},"args":{}}})", name,
        category, Microseconds(start), Microseconds(end - start), process_, track, arguments);
  }

  const std::string& NameOf(Index frame) {
    std::string& name = names_[view_.frames[frame].function];
    if (name.empty()) name = Dump(view_.FunctionOf(frame).name);
    return name;
  }

  std::string StackOf(const Stretch& stretch) const {
    std::vector<std::string> names;
    for (const Index frame : stretch.frames.first(std::min(stretch.frames.size(), kFramesShown))) {
      names.push_back(view_.FunctionOf(frame).name);
    }
    if (stretch.frames.size() > kFramesShown) names.emplace_back("...");
    return Join(names, " < ");
  }

  const View& view_;
  std::vector<std::string> names_;  // By function, as JSON.
  std::string out_;
  std::set<std::pair<int, int64_t>> threads_;
  int process_ = 0;
  int64_t tracks_ = 0;
};

}  // namespace

std::string TraceEventsReport(const View& view) { return TraceWriter(view).Write(); }

}  // namespace tally::pprof
