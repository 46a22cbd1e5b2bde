// Reads a profile in any format. The result is not yet symbolized.
#pragma once

#include <string_view>

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

// Tells the format from the content, which may be gzipped. Errors begin with `name`.
Profile ReadProfile(std::string_view bytes, std::string_view name);

// One for each format. They throw Error for whatever they cannot read.
bool IsLegacyCpu(std::string_view bytes);
Profile ReadLegacyCpu(std::string_view bytes);
bool IsHeapText(std::string_view bytes);
Profile ReadHeapText(std::string_view bytes);
bool IsRaw(std::string_view bytes);
Profile ReadRaw(std::string_view bytes);
bool IsProto(std::string_view bytes);
Profile ReadProto(std::string_view bytes);

}  // namespace tally::pprof
