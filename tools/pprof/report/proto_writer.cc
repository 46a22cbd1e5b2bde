// --proto: symbolized and gzipped, so that it can travel without the binaries. It keeps the rules
// of Parca and Pyroscope, which doc/formats.md lists.
#include <algorithm>
#include <chrono>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "lib/format/proto_fields.h"
#include "lib/format/proto_text.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/gzip.h"
#include "tools/pprof/profile/limits.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/read/printed_names.h"
#include "tools/pprof/report/places.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/timeline_view.h"

namespace tally::pprof {
namespace {

using protozero::pbf_writer;
namespace top = proto::profile;

int64_t Now() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

// Both services make a metric's name of it, and part that at colons.
std::string MetricName(std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](char c) { return c == '-' || c == ':'; }, '_');
  return name;
}

// Writes each string, function and location when it is first used.
class ProtoWriter {
 public:
  explicit ProtoWriter(const View& view) : view_(view), profile_(view.profile) {}

  std::string Write() {
    for (const ValueType& type : profile_.types) AddValueType(top::kSampleType, type);
    const bool has_period = !profile_.period_type.name.empty();
    AddValueType(top::kPeriodType, has_period ? profile_.period_type : view_.value_type());
    for (Index i = 0; i < profile_.mappings.size(); ++i) AddMapping(i);
    if (profile_.IsHeap()) {
      AddSummedStacks();
    } else {
      for (const Stack& stack : view_.stacks) AddSample(stack, ValuesOf(stack));
    }
    for (const Stack& call : view_.calls) AddSample(call, ValuesOf(call));
    if (profile_.timeline) AddTimeline(*profile_.timeline);

    out_.add_int64(top::kTimeNanos, profile_.time_nanos > 0 ? profile_.time_nanos : Now());
    out_.add_int64(top::kDurationNanos, profile_.duration_nanos);
    out_.add_int64(top::kPeriod, has_period ? profile_.period : 0);
    out_.add_uint64(top::kDefaultSampleType, String(MetricName(view_.value_type().name)));
    out_.add_uint64(top::kComment, String(fmt::format("tallyprof {}", kFormatVersion)));
    for (const auto& [reason, count] : profile_.lost) {
      out_.add_uint64(top::kComment, String(fmt::format("lost {} {}", count, reason)));
    }
    for (const std::string& comment : profile_.comments)
      out_.add_uint64(top::kComment, String(comment));
    return bytes_ + string_table_;
  }

 private:
  uint64_t String(const std::string& text) {
    const auto [entry, is_new] = strings_.try_emplace(text, strings_.size());
    if (is_new) {
      std::string escaped;
      proto::Escape(text, [&](std::string_view piece) { escaped += piece; });
      pbf_writer(string_table_).add_string(top::kStringTable, escaped);
    }
    return entry->second;
  }

  static std::string Message(std::initializer_list<std::pair<uint32_t, uint64_t>> fields) {
    std::string message;
    pbf_writer writer(message);
    for (const auto& [tag, number] : fields) {
      if (number != 0) writer.add_uint64(tag, number);
    }
    return message;
  }

  void AddValueType(uint32_t tag, const ValueType& type) {
    using namespace proto::value_type;
    const std::string name = MetricName(type.name);
    out_.add_message(tag, Message({{kType, String(name)},
                                   {kUnit, String(type.unit)},
                                   {proto::kOurField, name != type.name ? String(type.name) : 0}}));
  }

  void AddMapping(Index index) {
    using namespace proto::mapping;
    const Mapping& mapping = profile_.mappings[index];
    out_.add_message(top::kMapping, Message({{kId, index + 1},
                                             {kStart, mapping.start},
                                             {kLimit, mapping.limit},
                                             {kOffset, mapping.offset},
                                             {kFile, String(mapping.file)},
                                             {kBuildId, String(mapping.build_id)},
                                             {kHasFunctions, 1},
                                             {kHasFiles, 1},
                                             {kHasLines, 1},
                                             {kHasInlineFrames, 1}}));
  }

  uint64_t FunctionId(Index index, Index file) {
    using namespace proto::function;
    const Function& function = profile_.functions[index];
    const uint64_t key = uint64_t{index} << 32 | file;
    if (const auto known = functions_.find(key); known != functions_.end()) return known->second;
    // The reader takes the first entry's file as the function's.
    const uint64_t first = file != function.file ? FunctionId(index, function.file) : 0;
    const uint64_t id = functions_.size() + 1;
    functions_[key] = id;
    const bool is_mangled = IsMangled(function.system_name);
    out_.add_message(
        top::kFunction,
        Message({{kId, id},
                 {kName, String(function.name)},
                 {kSystemName, String(is_mangled ? function.system_name : function.full_name)},
                 {kFile, String(profile_.files[file])},
                 {kStartLine, function.line},
                 {proto::kOurField, first}}));
    return id;
  }

  uint64_t LocationId(std::span<const Index> frames) {
    using namespace proto::location;
    const auto [entry, is_new] =
        locations_.try_emplace({frames.front(), frames.back()}, locations_.size() + 1);
    if (!is_new) return entry->second;
    const Location& location = profile_.locations[view_.frames[frames.front()].location];
    std::string message =
        Message({{kId, entry->second},
                 {kMappingId, location.mapping == kNone ? 0 : location.mapping + 1},
                 {kAddress, location.address}});
    for (const Index index : frames) {
      const Frame& frame = view_.frames[index];
      pbf_writer(message).add_message(
          kLine, Message({{proto::line::kFunctionId, FunctionId(frame.function, frame.file)},
                          {proto::line::kLine, frame.line}}));
    }
    out_.add_message(top::kLocation, message);
    return entry->second;
  }

  uint64_t NoFramesId() {
    const auto [entry, is_new] = locations_.try_emplace({kNone, kNone}, locations_.size() + 1);
    if (!is_new) return entry->second;
    const uint64_t function = functions_.size() + 1;
    functions_[UINT64_MAX] = function;
    out_.add_message(top::kFunction,
                     Message({{proto::function::kId, function},
                              {proto::function::kName, String(std::string(kNoFrames))}}));
    std::string message = Message({{proto::location::kId, entry->second}});
    pbf_writer(message).add_message(proto::location::kLine,
                                    Message({{proto::line::kFunctionId, function}}));
    out_.add_message(top::kLocation, message);
    return entry->second;
  }

  std::span<const int64_t> ValuesOf(const Stack& stack) const {
    return std::span(profile_.values)
        .subspan(stack.sample * profile_.types.size(), profile_.types.size());
  }

  // Sampled heaps and leaks have a sample for each block, and Pyroscope limits their number.
  void AddSummedStacks() {
    const auto precedes = [&](const Stack* a, const Stack* b) {
      const Sample &first = profile_.samples[a->sample], &second = profile_.samples[b->sample];
      const auto order =
          std::tie(first.labels, first.from_base) <=> std::tie(second.labels, second.from_base);
      return std::is_neq(order) ? std::is_lt(order)
                                : std::ranges::lexicographical_compare(a->frames, b->frames);
    };
    std::vector<const Stack*> sorted;
    sorted.reserve(view_.stacks.size());
    for (const Stack& stack : view_.stacks) sorted.push_back(&stack);
    std::sort(sorted.begin(), sorted.end(), precedes);
    std::vector<int64_t> sum(profile_.types.size());
    for (size_t i = 0; i < sorted.size(); ++i) {
      std::ranges::transform(sum, ValuesOf(*sorted[i]), sum.begin(), std::plus());
      if (i + 1 < sorted.size() && !precedes(sorted[i], sorted[i + 1])) continue;
      AddSample(*sorted[i], sum);
      std::ranges::fill(sum, 0);
    }
  }

  void AddSample(const Stack& stack, std::span<const int64_t> values) {
    using namespace proto::sample;
    const Sample& sample = profile_.samples[stack.sample];
    // A sample without any value would be read as an instrumented function.
    const auto is_zero = [](int64_t value) { return value == 0; };
    if (sample.kind == SampleKind::kStack && std::all_of(values.begin(), values.end(), is_zero))
      return;
    std::vector<uint64_t> ids;
    ForEachLocation(view_, stack,
                    [&](std::span<const Index> frames) { ids.push_back(LocationId(frames)); });
    if (ids.empty()) ids.push_back(NoFramesId());
    std::vector<Label> labels = profile_.label_sets[sample.labels];
    if (sample.from_base) labels.push_back({std::string(proto::kBaseLabel), "true"});
    if (stack.is_from_unknown) labels.push_back({std::string(proto::kCallerLabel), "unknown"});

    std::string message;
    pbf_writer writer(message);
    writer.add_packed_uint64(kLocationId, ids.begin(), ids.end());
    writer.add_packed_int64(kValue, values.begin(), values.end());
    for (const Label& label : labels) {
      using namespace proto::label;
      if (label.key.empty()) continue;
      writer.add_message(kLabel, Message({{kKey, String(label.key)},
                                          {kText, String(label.text)},
                                          {kNumber, label.number},
                                          {kUnit, String(label.unit)}}));
    }
    out_.add_message(top::kSample, message);
  }

  void AddTimeline(const Timeline& whole) {
    namespace field = proto::timeline;
    out_.add_message(top::kTimeline, Message({{field::kTimeNanos, whole.time_nanos},
                                              {field::kDurationNanos, whole.duration},
                                              {field::kShortestCall, whole.detail.shortest_call_ns},
                                              {field::kShortestWait, whole.detail.shortest_wait_ns},
                                              {field::kGrain, whole.detail.grain_ns}}));
    uint64_t number = 0;
    for (const LaneView& lane : LayOutTimeline(view_)) {
      out_.add_message(top::kLane, Message({{proto::lane::kProcess, lane.lane->process},
                                            {proto::lane::kThread, lane.lane->thread},
                                            {proto::lane::kName, String(lane.lane->name)},
                                            {proto::lane::kProgram, String(lane.lane->program)}}));
      for (auto bar = lane.calls.rbegin(); bar != lane.calls.rend(); ++bar) {  // Callees first.
        Event call = *bar->call;
        call.end = bar->end;
        call.caller_start = bar->parent != kNone ? lane.calls[bar->parent].start : Event::kNoCaller;
        AddEvent(call, number, {&bar->frame, 1});
      }
      for (const auto* stretches : {&lane.samples, &lane.waits}) {
        for (const Stretch& stretch : *stretches) AddEvent(*stretch.event, number, stretch.frames);
      }
      ++number;
    }
  }

  void AddEvent(const Event& given, uint64_t lane, std::span<const Index> frames) {
    using namespace proto::event;
    const auto [stack, is_new] = event_stacks_.try_emplace(given.sample, event_stacks_.size());
    if (is_new) {
      std::string ids;
      ForEachLocation(view_, {frames, given.sample, false, 0}, [&](std::span<const Index> part) {
        protozero::write_varint(std::back_inserter(ids), LocationId(part));
      });
      out_.add_bytes(top::kEventStack, ids);
    }
    const Index labels = profile_.samples[given.sample].labels;
    const std::string thread(profile_.LabelText(labels, kThreadLabel));
    const bool is_lanes = thread == profile_.timeline->lanes[given.lane].name;
    const bool has_caller = given.caller_start != Event::kNoCaller;
    const LockIdentity lock(profile_, labels);
    out_.add_message(
        top::kEvent,
        Message({{kKind, static_cast<uint64_t>(given.kind)},
                 {kLane, lane},
                 {kStack, stack->second},
                 {kStart, given.start},
                 {kLength, given.length()},
                 {kIsUnfinished, given.is_unfinished},
                 {kThread, is_lanes ? 0 : String(thread)},
                 {kTook, given.took},
                 {kAfterCaller, has_caller ? given.start - given.caller_start + 1 : 0},
                 {kState, String(std::string(profile_.LabelText(labels, proto::kStateLabel)))},
                 {kCpu, given.cpu},
                 {kWall, given.wall},
                 {kLock, lock.address},
                 {kLockName, String(lock.variable)}}));
  }

  const View& view_;
  const Profile& profile_;
  std::string bytes_;
  pbf_writer out_{bytes_};
  std::string string_table_;
  std::unordered_map<std::string, uint64_t> strings_;
  const uint64_t empty_string_ = String("");               // It must be the first.
  std::unordered_map<uint64_t, uint64_t> functions_;       // By function and file.
  std::map<std::pair<Index, Index>, uint64_t> locations_;  // By innermost and outermost frame.
  std::unordered_map<Index, uint64_t> event_stacks_;       // By sample.
};

}  // namespace

std::string ProtoReport(const View& view) { return Gzip(ProtoWriter(view).Write()); }

}  // namespace tally::pprof
