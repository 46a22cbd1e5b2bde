// --proto: symbolized and gzipped, so that it can travel without the binaries.
#include <algorithm>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <unordered_set>

#include "lib/format/proto_fields.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/gzip.h"
#include "tools/pprof/profile/limits.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/report/reports.h"

namespace tally::pprof {
namespace {

using protozero::pbf_writer;
namespace top = proto::profile;

// Writes each string, function and location when it is first used.
class ProtoWriter {
 public:
  explicit ProtoWriter(const View& view) : view_(view), profile_(view.profile) {}

  std::string Write() {
    for (const ValueType& type : profile_.types) AddValueType(top::kSampleType, type);
    if (!profile_.period_type.name.empty()) AddValueType(top::kPeriodType, profile_.period_type);
    for (Index i = 0; i < profile_.mappings.size(); ++i) AddMapping(i);
    for (const Stack& stack : view_.stacks) AddSample(stack);
    for (const Stack& call : view_.calls) AddSample(call);

    out_.add_int64(top::kTimeNanos, profile_.time_nanos);
    out_.add_int64(top::kDurationNanos, profile_.duration_nanos);
    out_.add_int64(top::kPeriod, profile_.period);
    out_.add_uint64(top::kDefaultSampleType, String(view_.value_type().name));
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
    if (is_new) pbf_writer(string_table_).add_string(top::kStringTable, text);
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
    out_.add_message(tag, Message({{kType, String(type.name)}, {kUnit, String(type.unit)}}));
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
    uint64_t id = index + 1;
    if (file != function.file) {
      // The reader takes the first entry's file as the function's.
      FunctionId(index, function.file);
      id += (proto::kFunctionIdentityMask + 1) * (file + 1);
    }
    if (functions_.insert(id).second) {
      const bool is_mangled = IsMangled(function.system_name);
      out_.add_message(
          top::kFunction,
          Message({{kId, id},
                   {kName, String(function.name)},
                   {kSystemName, String(is_mangled ? function.system_name : function.full_name)},
                   {kFile, String(profile_.files[file])},
                   {kStartLine, function.line}}));
    }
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

  void AddSample(const Stack& stack) {
    using namespace proto::sample;
    const Sample& sample = profile_.samples[stack.sample];
    const auto values = std::span(profile_.values)
                            .subspan(stack.sample * profile_.types.size(), profile_.types.size());
    // A sample without any value would be read as an instrumented function.
    const auto is_zero = [](int64_t value) { return value == 0; };
    if (sample.kind == SampleKind::kStack && std::all_of(values.begin(), values.end(), is_zero))
      return;
    std::vector<uint64_t> ids;
    ForEachLocation(view_, stack,
                    [&](std::span<const Index> frames) { ids.push_back(LocationId(frames)); });
    std::vector<Label> labels = profile_.label_sets[sample.labels];
    if (sample.from_base) labels.push_back({std::string(proto::kBaseLabel), "true"});
    if (stack.is_from_unknown) labels.push_back({std::string(proto::kCallerLabel), "unknown"});

    std::string message;
    pbf_writer writer(message);
    writer.add_packed_uint64(kLocationId, ids.begin(), ids.end());
    writer.add_packed_int64(kValue, values.begin(), values.end());
    for (const Label& label : labels) {
      using namespace proto::label;
      writer.add_message(kLabel, Message({{kKey, String(label.key)},
                                          {kText, String(label.text)},
                                          {kNumber, label.number},
                                          {kUnit, String(label.unit)}}));
    }
    out_.add_message(top::kSample, message);
  }

  const View& view_;
  const Profile& profile_;
  std::string bytes_;
  pbf_writer out_{bytes_};
  std::string string_table_;
  std::unordered_map<std::string, uint64_t> strings_;
  const uint64_t empty_string_ = String("");  // It must be the first.
  std::unordered_set<uint64_t> functions_;
  std::map<std::pair<Index, Index>, uint64_t> locations_;  // By innermost and outermost frame.
};

}  // namespace

std::string ProtoReport(const View& view) { return Gzip(ProtoWriter(view).Write()); }

}  // namespace tally::pprof
