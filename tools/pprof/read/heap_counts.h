// The four figures that gperftools' and jemalloc's heap texts give for a stack.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

// Objects and bytes allocated, then objects and bytes in use: the order of the profile's types.
using HeapCounts = std::array<int64_t, 4>;

// Without samples. `rate` is the mean number of bytes between samples, or 0 if it is exact.
Profile HeapProfile(int64_t rate);

// Removes the values of what was ever allocated from such a profile.
void KeepOnlyInUse(Profile& profile);

// Reads `A: B [C: D]`, in use and then allocated, and leaves the rest in `line`.
std::optional<HeapCounts> TakeHeapCounts(std::string_view& line);

// The blocks that the sampled ones stand for.
HeapCounts Unsampled(HeapCounts counts, int64_t rate);

// A bad file's counts may wrap around.
void AddCounts(HeapCounts& sum, const HeapCounts& counts);

}  // namespace tally::pprof
