// The field numbers of profile.proto.
#pragma once

#include <cstdint>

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

}  // namespace tally::proto
