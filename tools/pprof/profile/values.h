// What each value of a profile means. A new value is one row of the table in values.cc.
#pragma once

#include <string>
#include <string_view>

namespace tally::pprof {

// The values that more than one report treats specially; see doc/formats.md.
constexpr std::string_view kCallsType = "calls";
constexpr std::string_view kTimedType = "timed";
constexpr std::string_view kElapsedType = "elapsed";
constexpr std::string_view kPathCallsType = "path_calls";
constexpr std::string_view kTemporaryType = "temporary_objects";
constexpr std::string_view kImmediateType = "immediate_objects";

// As a file declares it.
struct ValueType {
  std::string name;
  std::string unit;
  bool operator==(const ValueType&) const = default;
};

enum class Topic { kTime, kCalls, kDurations, kHeap, kContention, kOther };

struct ValueKind {
  std::string_view name;
  std::string_view unit;  // "objects" where a file says "count" of blocks.
  Topic topic;
  // A function's cumulative figure includes its callees'. If not, it equals the flat one.
  bool adds_along_stack;
  bool is_exact;  // It is not sampled, whatever the settings.
  std::string_view meaning;
};

// For a type that the table lacks, the result refers to `type`, and has no meaning.
ValueKind KindOf(const ValueType& type);

}  // namespace tally::pprof
