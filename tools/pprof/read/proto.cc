// profile.proto, from tallyprof, Go or any other writer.
#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <protozero/pbf_reader.hpp>

#include "lib/format/proto_fields.h"
#include "lib/format/proto_text.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/limits.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/read/maps.h"
#include "tools/pprof/read/printed_names.h"
#include "tools/pprof/read/read.h"

namespace tally::pprof {
namespace {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;
namespace top = proto::profile;

// Strings are shared in the file and copied in the model, so a small file could ask for any amount.
constexpr size_t kCopiedBytesPerFileByte = 64;
constexpr size_t kCopiedBytesAlways = 64 << 20;

// In files of earlier releases, a function's entries have ids that agree in these bits.
constexpr uint64_t kIdentityMask = 0xffffffff;

uint64_t GetNumber(pbf_reader& message) {
  if (message.wire_type() != Wire::varint) Fail("profile.proto is damaged: a number is not one");
  return message.get_uint64();
}

std::string_view GetBytes(pbf_reader& message) {
  if (message.wire_type() != Wire::length_delimited) {
    Fail("profile.proto is damaged: a message is not one");
  }
  const auto view = message.get_view();
  return {view.data(), view.size()};
}

pbf_reader Open(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

// A repeated number, packed or not.
template <typename Take>
void ForEachNumber(pbf_reader& message, Take take) {
  if (message.wire_type() != Wire::length_delimited) return take(GetNumber(message));
  for (const uint64_t number : message.get_packed_uint64()) take(number);
}

// The numeric fields of a message, by field number. No field has the number 0, so ours is there.
using Numbers = std::array<uint64_t, 16>;
constexpr size_t kOurs = 0;
Numbers ReadNumbers(std::string_view bytes) {
  Numbers numbers{};
  for (pbf_reader message = Open(bytes); message.next();) {
    const size_t at = message.tag() == proto::kOurField ? kOurs : message.tag();
    if (at < numbers.size() && message.wire_type() == Wire::varint) {
      numbers[at] = message.get_uint64();
    } else {
      message.skip();
    }
  }
  return numbers;
}

// Calls `take` for the field `tag`, wherever it occurs, with the reader placed at it.
template <typename Take>
void ForEachField(std::string_view bytes, uint32_t tag, Take take) {
  for (pbf_reader message = Open(bytes); message.next(tag);) take(message);
}

std::string Unescaped(std::string_view text) {
  std::string bytes;
  for (size_t at; (at = text.find('\xee')) != std::string_view::npos;) {
    bytes += text.substr(0, at);
    text.remove_prefix(at);
    const bool is_escape = proto::StartsWithEscape(text);
    bytes += is_escape ? proto::EscapedByte(text) : text.front();
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return bytes += text;
}

class IdTable {
 public:
  explicit IdTable(const char* what) : what_(what) {}
  void Add(uint64_t id, Index index) {
    if (id == 0 || !indexes_.try_emplace(id, index).second) {
      Fail("profile.proto is damaged: the {} id {} is zero or used twice", what_, id);
    }
  }
  Index Find(uint64_t id) const {
    const auto entry = indexes_.find(id);
    if (entry == indexes_.end()) Fail("the file is cut off or damaged: it lacks {} {}", what_, id);
    return entry->second;
  }

 private:
  const char* what_;
  std::unordered_map<uint64_t, Index> indexes_;
};

// Fields may come in any order, so each table gets a pass of its own, after those it refers to.
class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : bytes_(bytes), copy_budget_(kCopiedBytesAlways + kCopiedBytesPerFileByte * bytes.size()) {}

  Profile Read() {
    ForEach(top::kStringTable, [&](std::string_view text) { strings_.push_back(text); });
    if (strings_.empty()) Fail("the file is cut off or not a profile: it has no strings");
    if (!strings_.front().empty()) Fail("not a profile: its first string is not empty");
    ReadHeader();
    ForEach(top::kMapping, [&](std::string_view bytes) { ReadMapping(ReadNumbers(bytes)); });
    ForEach(top::kFunction, [&](std::string_view bytes) { ReadFunction(ReadNumbers(bytes)); });
    ForEach(top::kLocation, [&](std::string_view bytes) { ReadLocation(bytes); });
    call_frames_.assign(profile_.locations.size(), kNone);
    ForEach(top::kSample, [&](std::string_view bytes) { ReadSample(bytes); });
    if (is_tallyprof_) ReadTimeline();
    return std::move(profile_);
  }

 private:
  template <typename Take>
  void ForEach(uint32_t tag, Take take) {
    ForEachField(bytes_, tag, [&](pbf_reader& message) { take(GetBytes(message)); });
  }

  std::string_view View(uint64_t index) const {
    if (index >= strings_.size()) Fail("the file is cut off or damaged: it lacks string {}", index);
    return strings_[index];
  }

  std::string Copy(uint64_t index) {
    Spend(View(index).size());
    return is_tallyprof_ ? Unescaped(View(index)) : std::string(View(index));
  }

  void Spend(size_t bytes) {
    if (bytes > copy_budget_) {
      Fail("its names take more than {} times the size of the file", kCopiedBytesPerFileByte);
    }
    copy_budget_ -= bytes;
  }

  ValueType ReadValueType(std::string_view bytes) {
    const Numbers fields = ReadNumbers(bytes);
    const bool was_renamed = is_tallyprof_ && fields[kOurs] != 0;
    return {Copy(fields[was_renamed ? kOurs : size_t{proto::value_type::kType}]),
            Copy(fields[proto::value_type::kUnit])};
  }

  void ReadHeader() {
    ForEachField(bytes_, top::kComment, [&](pbf_reader& message) {
      ForEachNumber(message, [&](uint64_t index) {
        std::string comment = Copy(index);
        is_tallyprof_ |= comment.starts_with("tallyprof ");
        if (!ReadNote(comment, profile_)) profile_.comments.push_back(std::move(comment));
      });
    });
    std::vector<std::string_view> written_names;
    ForEach(top::kSampleType, [&](std::string_view bytes) {
      written_names.push_back(View(ReadNumbers(bytes)[proto::value_type::kType]));
      if (profile_.types.size() == kMaxValueTypes) Fail("it has over {} types", kMaxValueTypes);
      profile_.types.push_back(ReadValueType(bytes));
    });
    if (profile_.types.empty()) Fail("the file is cut off or not a profile: it has no value type");
    ForEach(top::kPeriodType, [&](auto bytes) { profile_.period_type = ReadValueType(bytes); });
    const Numbers fields = ReadNumbers(bytes_);
    if (is_tallyprof_ && fields[top::kDefaultSampleType] == 0) {
      Fail("the file is cut off: it lacks the default type, which tallyprof always writes");
    }
    profile_.drop_frames = Copy(fields[top::kDropFrames]);
    profile_.keep_frames = Copy(fields[top::kKeepFrames]);
    profile_.time_nanos = static_cast<int64_t>(fields[top::kTimeNanos]);
    profile_.duration_nanos = static_cast<int64_t>(fields[top::kDurationNanos]);
    profile_.period = std::max<int64_t>(0, static_cast<int64_t>(fields[top::kPeriod]));
    profile_.default_type = std::find(written_names.begin(), written_names.end() - 1,
                                      View(fields[top::kDefaultSampleType])) -
                            written_names.begin();
    calls_type_ = profile_.CallsType();
    timed_type_ = profile_.FindType(kTimedType);
    path_calls_type_ = profile_.FindType(kPathCallsType);
  }

  void ReadMapping(const Numbers& fields) {
    using namespace proto::mapping;
    mappings_.Add(fields[kId], profile_.mappings.size());
    profile_.mappings.push_back({fields[kStart], fields[kLimit], fields[kOffset],
                                 Copy(fields[kFile]), Lower(Copy(fields[kBuildId]))});
  }

  void ReadFunction(const Numbers& fields) {
    using namespace proto::function;
    const std::string name = Copy(fields[kName]);
    const std::string system_name = Copy(fields[kSystemName]);
    const Index file = profile_.AddFile(Copy(fields[kFile]));
    // Writers repeat a function for each file that it has lines in.
    const uint64_t first_id = fields[kOurs] != 0 ? fields[kOurs] : fields[kId] & kIdentityMask;
    const std::string identity =
        is_tallyprof_ ? std::to_string(first_id)
                      : fmt::format("{}\n{}\n{}", name, system_name, fields[kStartLine]);
    const auto [entry, is_new] = identities_.try_emplace(identity, profile_.functions.size());
    functions_.Add(fields[kId], function_lines_.size());
    function_lines_.push_back({entry->second, file});
    if (!is_new) return;

    Function function;
    if (const std::string& symbol = system_name.empty() ? name : system_name; IsMangled(symbol)) {
      function = FunctionNamed(symbol);
      Spend(function.full_name.size());
    } else {
      function.name = name.empty() ? symbol : name;
      function.full_name = symbol;
    }
    if (IsMangled(function.name) && !name.empty()) function.name = name;
    function.file = file;
    function.line = static_cast<int>(fields[kStartLine]);
    profile_.AddFunction(std::move(function));
  }

  void ReadLocation(std::string_view bytes) {
    using namespace proto::location;
    const Numbers fields = ReadNumbers(bytes);
    Location location{.address = fields[kAddress]};
    if (fields[kMappingId] != 0) location.mapping = mappings_.Find(fields[kMappingId]);
    ForEachField(bytes, kLine, [&](pbf_reader& message) {
      const Numbers line = ReadNumbers(GetBytes(message));
      if (line[proto::line::kFunctionId] == 0) return;
      location.lines.push_back(function_lines_[functions_.Find(line[proto::line::kFunctionId])]);
      location.lines.back().line = static_cast<int>(line[proto::line::kLine]);
    });
    if (is_tallyprof_ && location.lines.size() == 1 &&
        profile_.functions[location.lines.front().function].name == kNoFrames) {
      no_frames_ = profile_.locations.size();
    }
    locations_.Add(fields[kId], profile_.locations.size());
    profile_.AddLocation(std::move(location));
  }

  // The location as a frame of a call: the function there, and nothing that is inlined in it.
  Index CallFrame(Index index) {
    if (call_frames_[index] == kNone) {
      const Location& original = profile_.locations[index];
      Location frame{.mapping = original.mapping, .address = original.address, .is_function = true};
      if (!original.lines.empty()) frame.lines = {original.lines.back()};
      call_frames_[index] = profile_.AddLocation(std::move(frame));
    }
    return call_frames_[index];
  }

  void ReadSample(std::string_view bytes) {
    stack_.clear();
    values_.clear();
    labels_.clear();
    for (pbf_reader message = Open(bytes); message.next();) {
      if (message.tag() == proto::sample::kLocationId) {
        ForEachNumber(message, [&](uint64_t id) {
          if (stack_.size() <= kMaxStackDepth) stack_.push_back(locations_.Find(id));
        });
      } else if (message.tag() == proto::sample::kValue) {
        ForEachNumber(message, [&](uint64_t value) {
          if (values_.size() <= kMaxValueTypes) values_.push_back(static_cast<int64_t>(value));
        });
      } else if (message.tag() == proto::sample::kLabel) {
        labels_.push_back(GetBytes(message));
      } else {
        message.skip();
      }
    }
    if (values_.size() != profile_.types.size()) {
      Fail("profile.proto is damaged: a sample has {} values for {} types", values_.size(),
           profile_.types.size());
    }
    if (stack_.size() == 1 && stack_.front() == no_frames_) stack_.clear();
    const bool is_call =
        calls_type_ && !stack_.empty() &&
        (values_[*calls_type_] != 0 ||
         std::all_of(values_.begin(), values_.end(), [](int64_t value) { return value == 0; }));
    const auto has_value = [&](std::optional<Index> type) { return type && values_[*type] != 0; };
    if (is_call || has_value(timed_type_) || has_value(path_calls_type_)) {
      for (Index& location : stack_) location = CallFrame(location);
    }
    Sample& sample = profile_.AddSample(stack_, values_);
    if (is_call) sample.kind = SampleKind::kCall;
    ReadLabels(sample);
  }

  // Moves the labels that have a meaning into the model's fields, and interns the others.
  void ReadLabels(Sample& sample) {
    using namespace proto::label;
    const bool is_call = sample.kind == SampleKind::kCall;
    CallSite site{.sample = static_cast<Index>(profile_.samples.size() - 1)};
    std::string others;
    std::erase_if(labels_, [&](std::string_view bytes) {
      const Numbers fields = ReadNumbers(bytes);
      const std::string_view key = View(fields[kKey]);
      const std::string_view text = View(fields[kText]);
      if (key == proto::kBaseLabel) {
        sample.from_base = true;
      } else if (is_call && key == proto::kSiteLabel) {
        site.site = fields[kNumber];
      } else if (is_call && key == proto::kCallSiteLabel) {
        site.call_site = fields[kNumber];
      } else if (is_call && key == proto::kOuterSiteLabel) {
        site.outer_site = fields[kNumber];
      } else if (is_call && key == proto::kCertainLabel) {
        site.is_certain = true;
      } else if (is_call && key == proto::kUnreturnedLabel) {
        site.caller_unreturned =
            text == proto::kStillOpenText ? Unreturned::kStillOpen : Unreturned::kAbandoned;
      } else if (is_call && key == proto::kCallerLabel) {
        sample.kind = SampleKind::kCallFromUnknown;
        sample.depth = 1;
      } else {
        others.append(bytes).append("\xff\xff");
        return false;
      }
      return true;
    });
    if (site.site != 0 || site.caller_unreturned != Unreturned::kNever)
      profile_.call_sites.push_back(site);

    const auto [entry, is_new] = label_sets_.try_emplace(std::move(others));
    if (is_new) {
      std::vector<Label> labels;
      for (const std::string_view bytes : labels_) {
        const Numbers fields = ReadNumbers(bytes);
        labels.push_back({Copy(fields[kKey]), Copy(fields[kText]),
                          static_cast<int64_t>(fields[kNumber]), Copy(fields[kUnit])});
      }
      entry->second = profile_.AddLabels(labels);
    }
    sample.labels = entry->second;
  }

  void ReadTimeline() {
    ForEach(top::kTimeline, [&](std::string_view bytes) {
      using namespace proto::timeline;
      const Numbers fields = ReadNumbers(bytes);
      Timeline& timeline = profile_.timeline.emplace();
      timeline.time_nanos = static_cast<int64_t>(fields[kTimeNanos] & INT64_MAX);
      timeline.duration = Time(fields[kDurationNanos]);
      timeline.detail = {Time(fields[kShortestCall]), Time(fields[kShortestWait]),
                         Time(fields[kGrain])};
    });
    if (!profile_.timeline) return;
    Timeline& timeline = *profile_.timeline;
    ForEach(top::kLane, [&](std::string_view bytes) {
      using namespace proto::lane;
      const Numbers fields = ReadNumbers(bytes);
      timeline.lanes.push_back({static_cast<int>(fields[kProcess] & INT_MAX),
                                static_cast<int>(fields[kThread] & INT_MAX), Copy(fields[kName]),
                                Copy(fields[kProgram])});
      std::string& program = timeline.lanes.back().program;
      if (program.empty()) program = BaseName(profile_.Program());
      Spend(program.size());
    });
    ForEachField(bytes_, top::kEventStack, [&](pbf_reader& message) {
      std::vector<Index>& stack = event_stacks_.emplace_back();
      ForEachNumber(message, [&](uint64_t id) { stack.push_back(locations_.Find(id)); });
    });
    int64_t room = kMaxTotal;
    ForEach(top::kEvent, [&](std::string_view bytes) {
      const Event& event = timeline.events.emplace_back(ReadEvent(ReadNumbers(bytes)));
      timeline.duration = std::max(timeline.duration, event.end);
      if (event.kind != EventKind::kCall && (room -= event.weight()) < 0) FailForTime();
    });
  }

  [[noreturn]] static void FailForTime() { Fail("the timeline is damaged: a time is too large"); }

  static int64_t Time(uint64_t number) {
    if (number > kMaxTime) FailForTime();
    return static_cast<int64_t>(number);
  }

  Event ReadEvent(const Numbers& fields) {
    using namespace proto::event;
    const bool is_call = fields[kKind] == static_cast<uint64_t>(EventKind::kCall);
    if (fields[kKind] > static_cast<uint64_t>(EventKind::kLockWait) ||
        fields[kLane] >= profile_.timeline->lanes.size() ||
        fields[kStack] >= event_stacks_.size() ||
        (is_call && event_stacks_[fields[kStack]].size() != 1)) {
      Fail("the timeline is damaged: an event has a wrong kind, lane or stack");
    }
    const int64_t start = Time(fields[kStart]), after_caller = Time(fields[kAfterCaller]);
    const bool has_caller = after_caller != 0 && after_caller - 1 <= start;
    return {.kind = static_cast<EventKind>(fields[kKind]),
            .is_unfinished = fields[kIsUnfinished] != 0,
            .lane = static_cast<Index>(fields[kLane]),
            .sample = SampleOfEvent(fields, is_call),
            .start = start,
            .end = Time(start + Time(fields[kLength])),
            .took = Time(fields[kTook]),
            .caller_start = has_caller ? start - (after_caller - 1) : Event::kNoCaller,
            .cpu = Time(fields[kCpu]),
            .wall = Time(fields[kWall])};
  }

  Index SampleOfEvent(const Numbers& fields, bool is_call) {
    using namespace proto::event;
    const auto [entry, is_new] =
        event_samples_.try_emplace({is_call, fields[kStack], fields[kLane], fields[kThread],
                                    fields[kState], fields[kLock], fields[kLockName]},
                                   profile_.samples.size());
    if (!is_new) return entry->second;
    stack_ = event_stacks_[fields[kStack]];
    if (is_call) stack_.front() = CallFrame(stack_.front());
    std::vector<Label> labels;
    const auto add = [&](std::string_view key, std::string text) {
      if (!text.empty()) labels.push_back({std::string(key), std::move(text)});
    };
    add(proto::kStateLabel, Copy(fields[kState]));
    if (const auto lock = static_cast<int64_t>(fields[kLock])) {
      labels.push_back({std::string(proto::kLockLabel), "", lock});
    }
    const std::string& lane_name = profile_.timeline->lanes[fields[kLane]].name;
    add(kThreadLabel, fields[kThread] != 0 ? Copy(fields[kThread]) : lane_name);
    add(proto::kLockNameLabel, Copy(fields[kLockName]));
    Spend(stack_.size() * sizeof(Index) + lane_name.size());
    values_.assign(profile_.types.size(), 0);
    profile_.AddSample(stack_, values_).labels = profile_.AddLabels(labels);
    return entry->second;
  }

  const std::string_view bytes_;
  size_t copy_budget_;
  Profile profile_;
  bool is_tallyprof_ = false;
  std::optional<Index> calls_type_, timed_type_, path_calls_type_;
  std::vector<std::string_view> strings_;
  IdTable mappings_{"mapping"};
  IdTable functions_{"function"};  // Into function_lines_.
  IdTable locations_{"location"};
  std::vector<Line> function_lines_;
  std::unordered_map<std::string, Index> identities_;
  std::unordered_map<std::string, Index> label_sets_;  // By their encoding.
  std::vector<Index> call_frames_;
  Index no_frames_ = kNone;  // The location that stands for an empty stack.
  std::vector<std::vector<Index>> event_stacks_;
  std::map<std::array<uint64_t, 7>, Index> event_samples_;

  // Of the sample being read.
  std::vector<Index> stack_;
  std::vector<int64_t> values_;
  std::vector<std::string_view> labels_;
};

}  // namespace

// The format has no magic number. Writers begin with a value type or the string table, but Go's
// runtime begins with the time or the period; none of them begins with a line of text.
bool IsProto(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 16);
  const auto is_text = [](unsigned char c) {
    return c >= ' ' || c == '\n' || c == '\r' || c == '\t';
  };
  if (start.size() == 16 && std::all_of(start.begin(), start.end(), is_text) && start[0] != 'H') {
    return false;
  }
  if (start.empty()) return false;
  const unsigned tag = static_cast<unsigned char>(start[0]) >> 3;
  const auto wire = static_cast<Wire>(start[0] & 7);
  const bool is_message = (tag >= 1 && tag <= top::kStringTable) || tag == top::kPeriodType;
  if (is_message || (tag == top::kComment && wire != Wire::varint)) {
    return wire == Wire::length_delimited;
  }
  return tag >= 1 && tag <= 15 && wire == Wire::varint;
}

Profile ReadProto(std::string_view bytes) {
  try {
    return Reader(bytes).Read();
  } catch (const protozero::end_of_buffer_exception&) {
    Fail("the file is cut off or not a profile: it ends inside a field of profile.proto");
  } catch (const protozero::exception&) {
    Fail("not a profile, or a damaged profile.proto");
  }
}

}  // namespace tally::pprof
