// --speedscope: a timeline's calls and samples in their order, or else each thread's stacks.
#include <fmt/ranges.h>

#include <iterator>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/read/printed_names.h"
#include "tools/pprof/report/json_text.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/timeline_view.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

struct Weighted {
  std::span<const Index> frames;
  int64_t weight;
};

class SpeedscopeWriter {
 public:
  explicit SpeedscopeWriter(const View& view)
      : view_(view), numbers_(view.profile.functions.size() + 1, kNone) {}

  void AddTimeline() {
    for (const LaneView& lane : LayOutTimeline(view_)) {
      std::vector<std::vector<const Bar*>> tracks;
      for (const Bar& bar : lane.calls) {
        if (bar.track == tracks.size()) tracks.emplace_back();
        tracks[bar.track].push_back(&bar);
      }
      for (size_t track = 0; track < tracks.size(); ++track) {
        AddEvented(lane.Title() + (track == 0 ? ": calls" : fmt::format(": stack {}", track + 1)),
                   tracks[track]);
      }
      std::vector<Weighted> samples;
      samples.reserve(lane.samples.size());
      for (const Stretch& sample : lane.samples) {
        samples.push_back({sample.frames, sample.event->weight()});
      }
      if (!samples.empty()) AddSampled(lane.Title() + ": samples", "nanoseconds", samples);
    }
  }

  void AddStacks() {
    const Profile& profile = view_.profile;
    std::map<std::string, std::vector<Weighted>> by_thread;
    for (const Stack& stack : view_.stacks) {
      if (stack.value < 0) Fail("speedscope cannot show what has shrunk: add --drop_negative");
      const Index labels = profile.samples[stack.sample].labels;
      by_thread[std::string(profile.LabelText(labels, kThreadLabel))].push_back(
          {stack.frames, stack.value});
    }
    const auto& [value, unit] = view_.value_type();
    const bool is_known = unit == "bytes" || (IsTimeUnit(unit) && unit.ends_with("seconds"));
    for (const auto& [thread, stacks] : by_thread) {
      AddSampled(thread.empty() ? value : fmt::format("{}: {}", thread, value),
                 is_known ? unit : "none", stacks);
    }
  }

  std::string Finish() {
    if (profiles_ == "[") AddSampled("nothing was recorded", "none", {});
    std::string out = Dump({{"$schema", "https://www.speedscope.app/file-format-schema.json"},
                            {"exporter", "tallyprof@" PACKAGE_VERSION},
                            {"name", BaseName(view_.profile.Program())}});
    out.pop_back();
    return fmt::format("{},\n\"shared\":{{\"frames\":{}]}},\n\"profiles\":{}]}}\n", out, frames_,
                       profiles_);
  }

 private:
  // kNone stands for an empty stack.
  Index NumberOf(Index frame) {
    Index& number = frame == kNone ? numbers_.back() : numbers_[view_.frames[frame].function];
    if (number != kNone) return number;
    const Function function =
        frame == kNone ? Function{std::string(kNoFrames), "", ""} : view_.FunctionOf(frame);
    OrderedJson row = {{"name", function.name}};
    if (function.file != 0) row["file"] = view_.profile.files[function.file];
    if (function.line != 0) row["line"] = function.line;
    NextRow(frames_) += Dump(row);
    return number = frame_count_++;
  }

  // Leaves the object open.
  void Begin(std::string_view type, const std::string& name, std::string_view unit, int64_t end) {
    NextRow(profiles_) += Dump(
        {{"type", type}, {"name", name}, {"unit", unit}, {"startValue", 0}, {"endValue", end}});
    profiles_.pop_back();
  }

  void AddEvented(const std::string& name, const std::vector<const Bar*>& bars) {
    Begin("evented", name, "nanoseconds", view_.profile.timeline->duration);
    profiles_ += R"(,"events":[)";
    const auto add = [&](char type, const Bar& bar, int64_t time) {
      const Index frame = NumberOf(bar.frame);
      fmt::format_to(std::back_inserter(NextRow(profiles_)),
                     R"({{"type":"{}","frame":{},"at":{}}})", type, frame, time);
    };
    std::vector<const Bar*> open;
    const auto close_down_to = [&](size_t depth) {
      for (; open.size() > depth; open.pop_back()) add('C', *open.back(), open.back()->end);
    };
    for (const Bar* bar : bars) {
      close_down_to(bar->depth);
      add('O', *open.emplace_back(bar), bar->start);
    }
    close_down_to(0);
    profiles_ += "]}";
  }

  void AddSampled(const std::string& name, std::string_view unit,
                  std::span<const Weighted> stacks) {
    std::string samples = "[";
    std::vector<int64_t> weights;
    int64_t total = 0;
    for (const auto& [frames, weight] : stacks) {
      std::vector<Index> numbers;
      for (size_t at = frames.size(); at-- > 0;) numbers.push_back(NumberOf(frames[at]));
      if (numbers.empty()) numbers.push_back(NumberOf(kNone));
      NextRow(samples) += fmt::format("[{}]", fmt::join(numbers, ","));
      total += weights.emplace_back(weight);
    }
    Begin("sampled", name, unit, total);
    profiles_ +=
        fmt::format(R"(,"samples":{}],"weights":[{}]}})", samples, fmt::join(weights, ","));
  }

  const View& view_;
  std::vector<Index> numbers_;  // By function.
  Index frame_count_ = 0;
  std::string frames_ = "[";
  std::string profiles_ = "[";
};

}  // namespace

std::string SpeedscopeReport(const View& view) {
  SpeedscopeWriter writer(view);
  writer.AddStacks();
  return writer.Finish();
}

std::string SpeedscopeTimelineReport(const View& view) {
  SpeedscopeWriter writer(view);
  writer.AddTimeline();
  return writer.Finish();
}

}  // namespace tally::pprof
