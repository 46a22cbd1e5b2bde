// The notes in which our heap text says more of its rows; see doc/formats.md.
#pragma once

#include <span>
#include <string_view>

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

// The profile has a sample for each row. `sizes` has the mean size of each row's blocks.
void ReadHeapNotes(std::string_view text, std::span<const int64_t> sizes, Profile& profile);

}  // namespace tally::pprof
