// Field numbers of profile.proto, and the labels that tallyprof gives a meaning.
#pragma once

#include <cstdint>
#include <string_view>

namespace tally::pprof::proto {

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

// With the text "true", on the samples of a --diff_base profile. Go's pprof does the same.
constexpr std::string_view kBaseLabel = "pprof::base";
// With the text "unknown", on a symbolized call sample that has no caller and is not a root.
constexpr std::string_view kCallerLabel = "caller";

// A function's entry names one file. For lines in another, tallyprof writes a further entry whose
// id is the same in these bits.
constexpr uint64_t kFunctionIdentityMask = 0xffffffff;

}  // namespace tally::pprof::proto
