#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tally::leak {

// The function and line of each return address (see StableAddress), from `pprof --symbols`.
// Empty, after a message, if that does not run.
std::vector<std::string> NameFrames(std::span<const uintptr_t> frames);

}  // namespace tally::leak
