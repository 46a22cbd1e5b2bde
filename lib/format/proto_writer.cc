#include "lib/format/proto_writer.h"

#include <algorithm>

#include "lib/base/hash.h"
#include "lib/format/mappings.h"
#include "lib/format/proto_fields.h"
#include "lib/format/proto_text.h"

namespace tally {
namespace {

using namespace proto;

void AppendVarint(Buffer& out, uint64_t value) {
  char bytes[10];
  size_t size = 0;
  for (; value >= 0x80; value >>= 7) bytes[size++] = static_cast<char>(value | 0x80);
  bytes[size++] = static_cast<char>(value);
  out.Append({bytes, size});
}

void AppendNumber(Buffer& out, int field, uint64_t value) {
  AppendVarint(out, field << 3);
  AppendVarint(out, value);
}

void AppendBytes(Buffer& out, int field, std::string_view bytes) {
  AppendVarint(out, field << 3 | 2);
  AppendVarint(out, bytes.size());
  out.Append(bytes);
}

void AppendText(Buffer& out, int field, std::string_view text) {
  size_t size = 0;
  Escape(text, [&](std::string_view piece) { size += piece.size(); });
  AppendVarint(out, field << 3 | 2);
  AppendVarint(out, size);
  Escape(text, [&](std::string_view piece) { out.Append(piece); });
}

// Moves what has been put together in `content` into a field of `out`.
void MoveInto(Buffer& out, int field, Buffer& content) {
  AppendBytes(out, field, content.view());
  content.Clear();
}

}  // namespace

ProtoWriter::ProtoWriter(Buffer& out, const CpuProfileHeader& header) : out_(out), header_(header) {
  IndexOf("");
  AppendNumber(out_, profile::kComment, IndexOf(kVersionNote));
  if (!header.extra.only_locks) {
    AddValueType(profile::kSampleType, "samples", "count");
    AddValueType(profile::kSampleType, "cpu", "nanoseconds");
    AddValueType(profile::kSampleType, "calls", "count");
  }
  if (header.extra.wall) AddValueType(profile::kSampleType, "wall", "nanoseconds");
  if (header.extra.timed) {
    AddValueType(profile::kSampleType, "timed", "count");
    AddValueType(profile::kSampleType, "elapsed", "nanoseconds");
  }
  if (header.extra.paths) AddValueType(profile::kSampleType, "path_calls", "count");
  if (header.extra.locks) {
    AddValueType(profile::kSampleType, "contentions", "count");
    AddValueType(profile::kSampleType, "delay", "nanoseconds");
    AddValueType(profile::kSampleType, "blocking", "nanoseconds");
    AddValueType(profile::kSampleType, "locks", "count");
  }
}

ProtoWriter::~ProtoWriter() {
  locations_.Clear();
  strings_.Clear();
  event_stacks_.Clear();
  region_.Clear();
}

void ProtoWriter::Add(const TimeSample& sample) {
  if (sample.periods == 0 && sample.wall_ns == 0) return;
  for (size_t at = 0; at < sample.stack.size(); ++at) {
    AppendVarint(part_, LocationOf(sample.stack[at] - (at > 0 ? 1 : 0)));
  }
  MoveInto(message_, sample::kLocationId, part_);
  if (sample.state != ThreadState::kUnstated) AddLabel(kStateLabel, NameOf(sample.state));
  EndSample({.periods = sample.periods, .wall_ns = sample.wall_ns}, sample.thread);
}

void ProtoWriter::Add(const CallSample& sample) {
  const bool is_unknown = sample.caller == kUnknownCaller;
  AppendVarint(part_, LocationOf(sample.callee));
  if (sample.caller != 0 && !is_unknown) AppendVarint(part_, LocationOf(sample.caller));
  MoveInto(message_, sample::kLocationId, part_);
  if (is_unknown) AddLabel(kCallerLabel, "unknown");
  if (sample.site != 0) AddLabel(kSiteLabel, sample.site);
  if (sample.call_site != 0) AddLabel(kCallSiteLabel, sample.call_site);
  if (sample.is_certain) AddLabel(kCertainLabel, 1);
  if (sample.outer_site != 0) AddLabel(kOuterSiteLabel, sample.outer_site);
  if (sample.caller_unreturned != Unreturned::kNever) {
    AddLabel(kUnreturnedLabel,
             sample.caller_unreturned == Unreturned::kStillOpen ? kStillOpenText : kAbandonedText);
  }
  EndSample({.calls = sample.calls}, sample.thread);
}

void ProtoWriter::Add(const PathSample& sample) {
  for (const uintptr_t function : sample.functions) AppendVarint(part_, LocationOf(function));
  MoveInto(message_, sample::kLocationId, part_);
  EndSample({.path_calls = sample.calls}, sample.thread);
}

void ProtoWriter::Add(const TimedSample& sample) {
  AppendNumber(message_, sample::kLocationId, LocationOf(sample.function));
  if (sample.duration_ns != 0) AddLabel("duration", sample.duration_ns);
  if (sample.longest_ns != 0) AddLabel("longest", sample.longest_ns);
  EndSample({.timed = sample.calls, .elapsed_ns = sample.elapsed_ns}, sample.thread);
}

void ProtoWriter::Add(const LockSample& sample) {
  for (const uintptr_t address : sample.stack) AppendVarint(part_, LocationOf(address - 1));
  MoveInto(message_, sample::kLocationId, part_);
  if (sample.lock != 0) AddLabel(kLockLabel, sample.lock);
  EndSample({.waits = sample.waits,
             .delay_ns = sample.delay_ns,
             .blocking_ns = sample.blocking_ns,
             .locks = sample.is_origin},
            sample.thread);
}

void ProtoWriter::Add(const TimelineDetail& detail) {
  AddNumbers(profile::kTimeline, {{timeline::kTimeNanos, header_.start_time_ns},
                                  {timeline::kDurationNanos, header_.duration_ns},
                                  {timeline::kShortestCall, detail.shortest_call_ns},
                                  {timeline::kShortestWait, detail.shortest_wait_ns},
                                  {timeline::kGrain, detail.grain_ns}});
}

void ProtoWriter::Add(const TimelineLane& given) {
  AddNumbers(profile::kLane, {{lane::kProcess, given.process},
                              {lane::kThread, given.thread},
                              {lane::kName, IndexOf(given.name)}});
}

void ProtoWriter::Add(const TimelineEvent& given) {
  const auto text = [&](std::string_view name) { return name.empty() ? 0 : IndexOf(name); };
  const int64_t after_caller = given.caller_start ? given.start - *given.caller_start + 1 : 0;
  AddNumbers(profile::kEvent, {{event::kKind, static_cast<uint64_t>(given.kind)},
                               {event::kLane, given.lane},
                               {event::kStack, IndexOfStack(given)},
                               {event::kStart, given.start},
                               {event::kLength, std::max<int64_t>(given.end - given.start, 0)},
                               {event::kIsUnfinished, given.is_unfinished},
                               {event::kThread, text(given.thread)},
                               {event::kTook, given.took},
                               {event::kAfterCaller, std::max<int64_t>(after_caller, 0)},
                               {event::kState, text(NameOf(given.state))},
                               {event::kCpu, given.periods * header_.period_ns},
                               {event::kWall, given.wall_ns},
                               {event::kLock, given.lock}});
}

void ProtoWriter::AddLost(uint64_t count, std::string_view reason) {
  FixedText<128> note;
  note << "lost " << count << ' ' << reason;
  AppendNumber(out_, profile::kComment, IndexOf(note.view()));
}

// The version came first and the default type comes last, so a reader can tell a file that was cut
// off between two fields.
size_t ProtoWriter::Finish() {
  AddRows();
  AddMappingsAndLocations();
  AppendNumber(out_, profile::kTimeNanos, header_.start_time_ns);
  AppendNumber(out_, profile::kDurationNanos, header_.duration_ns);
  const ExtraValues& extra = header_.extra;
  if (extra.only_locks) {
    AddValueType(profile::kPeriodType, "contentions", "count");
  } else {
    AddValueType(profile::kPeriodType, "cpu", "nanoseconds");
  }
  AppendNumber(out_, profile::kPeriod, extra.only_locks ? 1 : header_.period_ns);
  const bool is_of_locks = extra.locks && !extra.timeline;
  AppendNumber(out_, profile::kDefaultSampleType,
               IndexOf(extra.wall_is_default ? "wall" : (is_of_locks ? "delay" : "cpu")));
  return failed_ || rows_.failed() || message_.failed() || part_.failed() ? 0 : out_.size();
}

std::pair<uint64_t, bool> ProtoWriter::Intern(PointerSet<String>& table, std::string_view bytes) {
  const uint64_t hash = HashBytes(bytes.data(), bytes.size());
  String* string = table.Find(hash, [&](const String& known) { return known.text == bytes; });
  if (string != nullptr) return {string->index, false};
  void* place = region_.Allocate(sizeof(String) + bytes.size());
  if (place != nullptr) {
    char* copy = static_cast<char*>(place) + sizeof(String);
    std::copy(bytes.begin(), bytes.end(), copy);
    string = new (place) String{{copy, bytes.size()}, table.size()};
  }
  failed_ |= !table.Insert(hash, string);
  return {table.size() - 1, true};
}

// The string table is written as it grows, since repeated fields may stand anywhere.
uint64_t ProtoWriter::IndexOf(std::string_view text) {
  const auto [index, is_new] = Intern(strings_, text);
  if (is_new) AppendText(out_, profile::kStringTable, text);
  return index;
}

uint64_t ProtoWriter::IndexOfStack(const TimelineEvent& event) {
  bool is_return_address = event.kind == EventKind::kLockWait;
  for (const uintptr_t address : event.stack) {
    AppendVarint(part_, LocationOf(address - std::exchange(is_return_address, true)));
  }
  const auto [index, is_new] = Intern(event_stacks_, part_.view());
  if (is_new) AppendBytes(out_, profile::kEventStack, part_.view());
  part_.Clear();
  return index;
}

void ProtoWriter::AddNumbers(int field, std::initializer_list<std::pair<int, uint64_t>> numbers) {
  for (const auto& [tag, number] : numbers) {
    if (number != 0) AppendNumber(message_, tag, number);
  }
  MoveInto(out_, field, message_);
}

ProtoWriter::Location* ProtoWriter::FindLocation(uintptr_t address) const {
  return locations_.Find(HashWord(address),
                         [&](const Location& known) { return known.address == address; });
}

uint64_t ProtoWriter::LocationOf(uintptr_t address) {
  if (const Location* known = FindLocation(address)) return known->id;
  auto* fresh = region_.New<Location>(address, locations_.size() + 1);
  if (!locations_.Insert(HashWord(address), fresh)) {
    failed_ = true;
    return 0;
  }
  *next_location_ = fresh;
  next_location_ = &fresh->next;
  return fresh->id;
}

void ProtoWriter::AddValueType(int field, std::string_view type, std::string_view unit) {
  AppendNumber(message_, value_type::kType, IndexOf(type));
  AppendNumber(message_, value_type::kUnit, IndexOf(unit));
  MoveInto(out_, field, message_);
}

void ProtoWriter::AddLabel(std::string_view key, std::string_view text) {
  AppendNumber(part_, label::kKey, IndexOf(key));
  AppendNumber(part_, label::kText, IndexOf(text));
  MoveInto(message_, sample::kLabel, part_);
}

void ProtoWriter::AddLabel(std::string_view key, uint64_t number) {
  AppendNumber(part_, label::kKey, IndexOf(key));
  AppendNumber(part_, label::kNumber, number);
  MoveInto(message_, sample::kLabel, part_);
}

void ProtoWriter::EndSample(const Values& values, std::string_view thread) {
  if (!header_.extra.only_locks) {
    AppendVarint(part_, values.periods);
    AppendVarint(part_, values.periods * header_.period_ns);
    AppendVarint(part_, values.calls);
  }
  if (header_.extra.wall) AppendVarint(part_, values.wall_ns);
  if (header_.extra.timed) {
    AppendVarint(part_, values.timed);
    AppendVarint(part_, values.elapsed_ns);
  }
  if (header_.extra.paths) AppendVarint(part_, values.path_calls);
  if (header_.extra.locks) {
    for (const uint64_t value : {values.waits, values.delay_ns, values.blocking_ns, values.locks}) {
      AppendVarint(part_, value);
    }
  }
  MoveInto(message_, sample::kValue, part_);
  if (!thread.empty()) AddLabel("thread", thread);
  MoveInto(out_, profile::kSample, message_);
}

void ProtoWriter::AddRows() {
  for (const Row& row : rows_) {
    Location* used = FindLocation(row.address);
    if (used == nullptr) continue;
    used->function_id = ++function_count_;
    AppendNumber(message_, function::kId, used->function_id);
    AppendNumber(message_, function::kName, IndexOf(row.name));
    MoveInto(out_, profile::kFunction, message_);
  }
}

uint64_t ProtoWriter::AddFunction(const Place& place, uint64_t first_id) {
  AppendNumber(message_, function::kId, ++function_count_);
  AppendNumber(message_, function::kName, IndexOf(place.start->symbol));
  AppendNumber(message_, function::kSystemName, IndexOf(place.start->symbol));
  AppendNumber(message_, function::kFile, IndexOf(place.file));
  AppendNumber(message_, function::kStartLine, place.start->line);
  if (first_id != 0) AppendNumber(message_, kOurField, first_id);
  MoveInto(out_, profile::kFunction, message_);
  return function_count_;
}

// A function is written with its own file first, and again for a line in another.
uint64_t ProtoWriter::FunctionOf(const Place& place) {
  if (LocationOf(place.start->AsFrame()) == 0) return 0;
  uint64_t& first_id = FindLocation(place.start->AsFrame())->function_id;
  if (first_id == 0) first_id = AddFunction(*place.start, 0);
  return place.file == place.start->file ? first_id : AddFunction(place, first_id);
}

void ProtoWriter::AddMappingsAndLocations() {
  struct Range {
    uintptr_t start;
    uintptr_t end;
    uint64_t id;
  };
  size_t capacity = 0;
  ForEachMapping([&](const Mapping&) { ++capacity; });
  auto* ranges = static_cast<Range*>(region_.Allocate(capacity * sizeof(Range)));
  failed_ |= ranges == nullptr;
  size_t count = 0;
  ForEachMapping([&](const Mapping& found) {
    if (ranges == nullptr || count == capacity) return;  // Another thread may have added one.
    ranges[count] = {found.start, found.end, count + 1};
    AppendNumber(message_, mapping::kId, ++count);
    AppendNumber(message_, mapping::kStart, found.start);
    AppendNumber(message_, mapping::kLimit, found.end);
    AppendNumber(message_, mapping::kOffset, found.file_offset);
    AppendNumber(message_, mapping::kFile, IndexOf(found.module.path));
    AppendBuildId(part_, found.module);
    AppendNumber(message_, mapping::kBuildId, IndexOf(part_.view()));
    part_.Clear();
    MoveInto(out_, profile::kMapping, message_);
  });
  std::sort(ranges, ranges + count, [](const Range& a, const Range& b) { return a.end < b.end; });

  for (const Location* used = first_location_; used != nullptr; used = used->next) {
    const Place* place = Place::In(used->address);
    const uint64_t function_id = place != nullptr ? FunctionOf(*place) : used->function_id;
    AppendNumber(message_, location::kId, used->id);
    if (function_id != 0) {
      AppendNumber(part_, line::kFunctionId, function_id);
      if (place != nullptr) AppendNumber(part_, line::kLine, place->line);
      MoveInto(message_, location::kLine, part_);
    } else {
      const Range* range = std::partition_point(
          ranges, ranges + count, [&](const Range& other) { return other.end <= used->address; });
      if (range != ranges + count && range->start <= used->address) {
        AppendNumber(message_, location::kMappingId, range->id);
      }
      AppendNumber(message_, location::kAddress, used->address);
    }
    MoveInto(out_, profile::kLocation, message_);
  }
}

}  // namespace tally
