// The fields of profile.proto, and the labels that we give a meaning, for the libraries and pprof.
#pragma once

#include <cstdint>
#include <string_view>

namespace tally::proto {

namespace profile {
enum : uint32_t {
  kSampleType = 1,
  kSample,
  kMapping,
  kLocation,
  kFunction,
  kStringTable,
  kDropFrames,
  kKeepFrames,
  kTimeNanos,
  kDurationNanos,
  kPeriodType,
  kPeriod,
  kComment,
  kDefaultSampleType,

  // Our own, which other readers skip.
  kTimeline = 100,
  kLane,
  kEventStack,
  kEvent,
};
}
namespace value_type {
enum : uint32_t { kType = 1, kUnit };
}
namespace sample {
enum : uint32_t { kLocationId = 1, kValue, kLabel };
}
namespace label {
enum : uint32_t { kKey = 1, kText, kNumber, kUnit };
}
namespace mapping {
enum : uint32_t {
  kId = 1,
  kStart,
  kLimit,
  kOffset,
  kFile,
  kBuildId,
  kHasFunctions,
  kHasFiles,
  kHasLines,
  kHasInlineFrames,
};
}
namespace location {
enum : uint32_t { kId = 1, kMappingId, kAddress, kLine };
}
namespace line {
enum : uint32_t { kFunctionId = 1, kLine };
}
namespace function {
enum : uint32_t { kId = 1, kName, kSystemName, kFile, kStartLine };
}
namespace timeline {
enum : uint32_t { kTimeNanos = 1, kDurationNanos, kShortestCall, kShortestWait, kGrain };
}
namespace lane {
enum : uint32_t { kProcess = 1, kThread, kName, kProgram };
}
namespace event {
enum : uint32_t {
  kKind = 1,
  kLane,
  kStack,
  kStart,
  kLength,
  kIsUnfinished,
  kThread,
  kTook,
  kAfterCaller,  // 1 more than the time from its caller's start to its own; 0 without a caller.
  kState,
  kCpu,
  kWall,
  kLock,
  kLockName,
};
}

// On the libraries' call samples: see CallSample.
inline constexpr std::string_view kSiteLabel = "site";
inline constexpr std::string_view kCallSiteLabel = "call_site";
inline constexpr std::string_view kCertainLabel = "certain";
inline constexpr std::string_view kOuterSiteLabel = "outer_site";
inline constexpr std::string_view kUnreturnedLabel = "doubt";
inline constexpr std::string_view kStillOpenText = "open";
inline constexpr std::string_view kAbandonedText = "abandoned";

// With the text "true", on the samples of a --diff_base profile. Go's pprof does the same.
inline constexpr std::string_view kBaseLabel = "pprof::base";
// With the text "unknown", on a symbolized call sample that has no caller and is not a root.
inline constexpr std::string_view kCallerLabel = "caller";

// Of wall time: one of kStateNames.
inline constexpr std::string_view kStateLabel = "state";

// Of contention: the lock's address, and its variable once pprof has found that.
inline constexpr std::string_view kLockLabel = "lock";
inline constexpr std::string_view kLockNameLabel = "lock_name";

// A field of our own, which other readers skip. A Function names one file, so for lines in another
// it is repeated, and there this is the id of its first entry. In a ValueType whose name had to be
// changed, it is the string of the true name.
inline constexpr uint32_t kOurField = 100;

}  // namespace tally::proto
