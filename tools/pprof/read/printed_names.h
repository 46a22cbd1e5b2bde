// Names as they are printed in the formats that have no table of functions.
#pragma once

#include <cstdint>
#include <string_view>

namespace tally::pprof {

// Stands for an empty stack where a format, or a service that reads it, cannot hold one.
constexpr std::string_view kNoFrames = "[no frames]";

// Removes the <ADDRESS> that gperftools' pprof and jeprof end most names in. 0 if there is none.
uint64_t TakeStartAddress(std::string_view& name);

}  // namespace tally::pprof
