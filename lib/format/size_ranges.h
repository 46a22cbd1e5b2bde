// The ranges by which heap profiles count the sizes of blocks: up to 8 bytes, and each doubling.
#pragma once

#include <bit>
#include <cstdint>

namespace tally {

// The largest size in range r is 2^r.
inline constexpr int kFirstSizeRange = 3;

constexpr int SizeRangeOf(uint64_t size) {
  return static_cast<int>(std::bit_width((size - (size != 0)) | ((1 << kFirstSizeRange) - 1)));
}

static_assert(SizeRangeOf(0) == 3 && SizeRangeOf(8) == 3 && SizeRangeOf(9) == 4);

}  // namespace tally
