#include "tools/pprof/profile/merge.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/limits.h"

namespace tally::pprof {
namespace {

// Drops the types of `into` that `other` lacks. Returns where `other` has the remaining ones.
std::vector<Index> AlignTypes(Profile& into, const Profile& other) {
  std::vector<Index> kept, in_other;
  std::vector<ValueType> types;
  Index default_type = 0;
  for (Index type = 0; type < into.types.size(); ++type) {
    const auto match = std::find(other.types.begin(), other.types.end(), into.types[type]);
    if (match == other.types.end()) continue;
    if (type == into.default_type) default_type = kept.size();
    kept.push_back(type);
    in_other.push_back(match - other.types.begin());
    types.push_back(*match);
  }
  if (kept.empty()) {
    Fail("cannot combine a profile of {} with one of {}", into.TypeNames(), other.TypeNames());
  }
  if (kept.size() < into.types.size()) {
    std::vector<int64_t> values;
    for (size_t sample = 0; sample < into.samples.size(); ++sample) {
      for (const Index type : kept) values.push_back(into.Value(sample, type));
    }
    into.values = std::move(values);
    into.types = std::move(types);
    into.default_type = default_type;
  }
  return in_other;
}

// What two copies of a function share, from the strictest test to the loosest: a rebuild moves
// lines, and another checkout moves files.
constexpr int kMatchLevels = 4;
std::string MatchKey(const Profile& profile, const Function& function, int level) {
  const std::string_view file = profile.files[function.file];
  switch (level) {
    case 0:
      return fmt::format("{}\n{}\n{}", function.full_name, file, function.line);
    case 1:
      return fmt::format("{}\n{}", function.full_name, file);
    case 2:
      return fmt::format("{}\n{}", function.full_name, BaseName(file));
    default:  // Statics in different files stay apart; only an unknown file matches any other.
      return function.full_name;
  }
}

// For each function of `other`, its counterpart in `into`, which is added if there is none.
std::vector<Index> MatchFunctions(Profile& into, const Profile& other) {
  std::vector<Index> match(other.functions.size(), kNone);
  std::vector<bool> taken(into.functions.size());
  for (int level = 0; level < kMatchLevels; ++level) {
    std::unordered_map<std::string, std::vector<Index>> free;
    for (Index i = taken.size(); i-- > 0;) {
      if (!taken[i]) free[MatchKey(into, into.functions[i], level)].push_back(i);
    }
    for (Index i = 0; i < match.size(); ++i) {
      if (match[i] != kNone) continue;
      const Function& function = other.functions[i];
      const auto entry = free.find(MatchKey(other, function, level));
      if (entry == free.end() || entry->second.empty()) continue;
      const Index candidate = entry->second.back();
      // A C++ name with external linkage is one function even if it has moved to another file.
      const std::string& symbol = function.system_name;
      const bool is_global =
          symbol.starts_with("_Z") && !symbol.starts_with("_ZL") && !Contains(symbol, "_GLOBAL__N");
      if (level == kMatchLevels - 1 && !is_global && function.line != 0 &&
          into.functions[candidate].line != 0) {
        continue;
      }
      entry->second.pop_back();
      match[i] = candidate;
      taken[candidate] = true;
    }
  }
  for (Index i = 0; i < match.size(); ++i) {
    if (match[i] != kNone) continue;
    Function function = other.functions[i];
    function.file = into.AddFile(other.files[function.file]);
    match[i] = into.AddFunction(std::move(function));
  }
  return match;
}

// Whether each mapping of `profile` is of a file that `other` has in another build. The last entry
// is for code without a mapping, which may be of any of them.
std::vector<bool> RebuiltMappings(const Profile& profile, const Profile& other) {
  std::set<std::string_view> ids, names;
  for (const Mapping& mapping : other.mappings) {
    ids.insert(mapping.build_id);
    if (!mapping.build_id.empty()) names.insert(BaseName(mapping.file));
  }
  const bool has_program_id = !other.mappings.empty() && !other.mappings.front().build_id.empty();
  std::vector<bool> is_rebuilt;
  for (const Mapping& mapping : profile.mappings) {
    const bool is_in_both = names.contains(BaseName(mapping.file)) ||
                            (has_program_id && mapping.file == profile.Program());
    is_rebuilt.push_back(is_in_both && !mapping.build_id.empty() &&
                         !ids.contains(mapping.build_id));
  }
  is_rebuilt.push_back(std::ranges::count(is_rebuilt, true) != 0);
  return is_rebuilt;
}

// By function of `into`: whether a line's number may mean another line in the other profile.
std::vector<bool> MayHaveMoved(const Profile& into, const Profile& other,
                               const std::vector<Index>& match) {
  std::vector<bool> may_have_moved(into.functions.size());
  const std::vector<bool> is_rebuilt = RebuiltMappings(other, into);
  for (const Location& location : other.locations) {
    for (const Line& line : location.lines) {
      const int first = other.functions[line.function].line;
      const int own_first = into.functions[match[line.function]].line;
      if (is_rebuilt[std::min<size_t>(location.mapping, other.mappings.size())] ||
          (first != own_first && first != 0 && own_first != 0)) {
        may_have_moved[match[line.function]] = true;
      }
    }
  }
  return may_have_moved;
}

// No profile holds its source, so nothing can tell where an edit has moved a line.
void PutOnFirstLines(Profile& profile, const std::vector<bool>& functions) {
  bool has_changed = false;
  for (Location& location : profile.locations) {
    for (Line& line : location.lines) {
      if (!functions[line.function] || line.line == 0) continue;
      const Function& function = profile.functions[line.function];
      line = {line.function, function.file, function.line};
      has_changed = true;
    }
  }
  if (has_changed && std::ranges::count(profile.comments, kByFunctionNote) == 0) {
    profile.comments.emplace_back(kByFunctionNote);
  }
}

// Returns the index in `into` of the first location of `other`.
Index AppendLocations(Profile& into, const Profile& other) {
  const std::vector<Index> functions = MatchFunctions(into, other);
  const std::vector<bool> may_have_moved = MayHaveMoved(into, other, functions);
  std::vector<Index> files;
  files.reserve(other.files.size());
  for (const std::string& file : other.files) files.push_back(into.AddFile(file));
  const Index first_mapping = into.mappings.size();
  into.mappings.insert(into.mappings.end(), other.mappings.begin(), other.mappings.end());
  const Index first = into.locations.size();
  for (Location location : other.locations) {
    if (location.mapping != kNone) location.mapping += first_mapping;
    for (Line& line : location.lines)
      line = {functions[line.function], files[line.file], line.line};
    into.AddLocation(std::move(location));
  }
  PutOnFirstLines(into, may_have_moved);
  return first;
}

void BeginAt(Timeline& timeline, int64_t time_nanos) {
  const int64_t shift = std::exchange(timeline.time_nanos, time_nanos) - time_nanos;
  if (shift > kMaxTime - timeline.duration) Fail("the timelines are too many years apart");
  timeline.duration += shift;
  for (Event& event : timeline.events) {
    event.start += shift;
    event.end += shift;
    if (event.caller_start != Event::kNoCaller) event.caller_start += shift;
  }
}

// The lanes go side by side, each at the time of day when it was recorded.
void AppendTimeline(Profile& into, Timeline other) {
  if (!into.timeline) into.timeline.emplace().time_nanos = other.time_nanos;
  Timeline& timeline = *into.timeline;
  const int64_t start = std::min(timeline.time_nanos, other.time_nanos);
  if (start != timeline.time_nanos) BeginAt(timeline, start);
  BeginAt(other, start);
  timeline.duration = std::max(timeline.duration, other.duration);
  for (const auto limit : {&TimelineDetail::shortest_call_ns, &TimelineDetail::shortest_wait_ns,
                           &TimelineDetail::grain_ns}) {
    timeline.detail.*limit = std::max(timeline.detail.*limit, other.detail.*limit);
  }
  for (Event event : other.events) {
    event.lane += timeline.lanes.size();
    event.sample += into.samples.size();
    timeline.events.push_back(event);
  }
  timeline.lanes.insert(timeline.lanes.end(), other.lanes.begin(), other.lanes.end());
}

}  // namespace

void Merge(Profile& into, const Profile& other, MergeMode mode) {
  into.history.clear();  // It would not be that of the figures.
  if (mode != MergeMode::kAdd) into.timeline.reset();
  if (mode == MergeMode::kAdd && other.timeline) AppendTimeline(into, *other.timeline);
  const std::vector<Index> types = AlignTypes(into, other);
  const Index first_location = AppendLocations(into, other);
  std::vector<Index> label_sets;
  label_sets.reserve(other.label_sets.size());
  for (const auto& labels : other.label_sets) label_sets.push_back(into.AddLabels(labels));

  const int sign = mode == MergeMode::kAdd ? 1 : -1;
  std::vector<Index> stack;
  std::vector<int64_t> values(types.size());
  for (size_t i = 0; i < other.samples.size(); ++i) {
    const Sample& sample = other.samples[i];
    stack.clear();
    for (const Index location : other.Stack(sample)) stack.push_back(first_location + location);
    for (size_t type = 0; type < types.size(); ++type) {
      values[type] = sign * other.Value(i, types[type]);
    }
    Sample& added = into.AddSample(stack, values);
    added.labels = label_sets[sample.labels];
    added.kind = sample.kind;
    added.from_base = sample.from_base || mode == MergeMode::kCompare;
  }
  for (const auto& [reason, count] : other.lost) {
    if (__builtin_add_overflow(into.lost[reason], count, &into.lost[reason])) {
      into.lost[reason] = INT64_MAX;
    }
  }
  if (mode == MergeMode::kAdd &&
      __builtin_add_overflow(into.duration_nanos, other.duration_nanos, &into.duration_nanos)) {
    into.duration_nanos = 0;
  }
  into.CheckLimits();
}

void Normalize(Profile& profile, const Profile& base) {
  for (Index type = 0; type < profile.types.size(); ++type) {
    const auto in_base = base.FindType(profile.types[type].name);
    const double total = profile.Total(type);
    if (!in_base || total == 0 || KindOf(profile.types[type]).is_exact) continue;
    const double factor = base.Total(*in_base) / total;
    double owed = 0;  // Carries each rounding to the next sample, so that the totals agree.
    for (size_t i = type; i < profile.values.size(); i += profile.types.size()) {
      if (profile.values[i] == 0) continue;
      owed += profile.values[i] * factor;
      profile.values[i] = std::llround(owed);
      owed -= profile.values[i];
    }
  }
  profile.CheckLimits();
}

}  // namespace tally::pprof
