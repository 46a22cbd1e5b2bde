#include "tools/pprof/profile/values.h"

namespace tally::pprof {
namespace {

constexpr bool kAdds = true, kOwnOnly = false;
constexpr bool kExact = true, kSampled = false;

// clang-format off
constexpr ValueKind kKinds[] = {
  {"samples", "count", Topic::kTime, kAdds, kSampled, "CPU time, in sampling periods"},
  {"cpu", "nanoseconds", Topic::kTime, kAdds, kSampled, "time spent computing"},
  {"wall", "nanoseconds", Topic::kTime, kAdds, kSampled, "time spent computing or waiting"},
  {kCallsType, "count", Topic::kCalls, kOwnOnly, kExact, "how often each function was called"},
  {kPathCallsType, "count", Topic::kCalls, kAdds, kExact,
   "calls along each path, with recursion folded; a total includes all calls made below"},
  {kTimedType, "count", Topic::kDurations, kOwnOnly, kExact, "timed calls that have returned"},
  {kElapsedType, "nanoseconds", Topic::kDurations, kOwnOnly, kExact,
   "time from entry to return, counted once under recursion"},
  {"inuse_space", "bytes", Topic::kHeap, kAdds, kSampled, "memory in use"},
  {"inuse_objects", "objects", Topic::kHeap, kAdds, kSampled, "blocks in use"},
  {"alloc_space", "bytes", Topic::kHeap, kAdds, kSampled, "memory ever allocated"},
  {"alloc_objects", "objects", Topic::kHeap, kAdds, kSampled, "blocks ever allocated"},
  {kTemporaryType, "objects", Topic::kHeap, kAdds, kExact,
   "blocks that their thread freed before it allocated another"},
  {kImmediateType, "objects", Topic::kHeap, kAdds, kExact,
   "blocks that their thread freed before it allocated or freed another"},
  {"space", "bytes", Topic::kHeap, kAdds, kSampled, "memory"},
  {"objects", "objects", Topic::kHeap, kAdds, kSampled, "blocks"},
  {"contentions", "count", Topic::kContention, kAdds, kSampled, "waits for a lock"},
  {"delay", "nanoseconds", Topic::kContention, kAdds, kSampled, "time spent waiting for a lock"},
  {"blocking", "nanoseconds", Topic::kContention, kAdds, kSampled,
   "time that others waited for a lock which was held here"},
  {"locks", "count", Topic::kContention, kAdds, kSampled,
   "contended locks that were first taken here"},
  {"mean_delay", "nanoseconds", Topic::kContention, kAdds, kSampled,
   "the mean wait for a lock at each stack, summed over the stacks"},
  {"thousandths", "count", Topic::kOther, kAdds, kSampled,
   "the counts of collapsed stacks, times 1000 since some have fractions"},
};
// clang-format on

}  // namespace

ValueKind KindOf(const ValueType& type) {
  const bool counts_blocks = type.name.ends_with("objects");
  const std::string_view unit = counts_blocks ? "objects" : std::string_view(type.unit);
  for (const ValueKind& kind : kKinds) {
    if (kind.name == type.name && kind.unit == unit) return kind;
  }
  return {type.name, unit, Topic::kOther, kAdds, kSampled, ""};
}

}  // namespace tally::pprof
