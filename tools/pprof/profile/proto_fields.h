// The fields of profile.proto, and what pprof gives a meaning in the files that it writes.
#pragma once

#include <cstdint>
#include <string_view>

#include "lib/format/proto_fields.h"

namespace tally::proto {

// With the text "true", on the samples of a --diff_base profile. Go's pprof does the same.
constexpr std::string_view kBaseLabel = "pprof::base";
// With the text "unknown", on a symbolized call sample that has no caller and is not a root.
constexpr std::string_view kCallerLabel = "caller";

// A function's entry names one file. For lines in another, tallyprof writes a further entry whose
// id is the same in these bits.
constexpr uint64_t kFunctionIdentityMask = 0xffffffff;

}  // namespace tally::proto
