// The sizes in which memory is handed out. A small block has a size class and shares a span of
// pages with others of its class; a large block is a span by itself.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace tally::alloc {

// The allocator's page: a multiple of the system's on every supported machine.
inline constexpr int kPageShift = 16;
inline constexpr size_t kPageSize = size_t{1} << kPageShift;

inline constexpr int kAddressBits = 48;
inline constexpr size_t kMaxBlockSize = size_t{1} << (kAddressBits - 2);
inline constexpr size_t kMaxSmallSize = size_t{256} << 10;

constexpr size_t PagesFor(size_t bytes) { return (bytes + kPageSize - 1) >> kPageShift; }

// 8 bytes, multiples of 16 up to 256, then four classes for each doubling. Class 0 means none.
// A multiple of a power of two gets a class whose size is such a multiple too, which is all that
// aligned allocation needs.
constexpr size_t ClassFor(size_t size) {
  if (size <= 8) return 1;
  if (size <= 256) return 1 + (size + 15) / 16;
  const int step_shift = std::bit_width(size - 1) - 3;
  return 4 * step_shift + ((size - 1) >> step_shift) - 10;
}

inline constexpr size_t kClassCount = ClassFor(kMaxSmallSize) + 1;

struct SizeClass {
  uint32_t size = 0;
  uint16_t pages = 0;   // In a span.
  uint16_t blocks = 0;  // In a span.

  // 2^64 / size, plus one. Multiplying the offset of block k by it wraps round to k times a small
  // step, and any other offset to something huge. So one comparison with `start_bound` tells
  // whether an address is the start of one of a span's blocks.
  uint64_t reciprocal = 0;
  uint64_t start_bound = 0;

  constexpr bool IsBlockStart(uint64_t offset) const { return offset * reciprocal < start_bound; }
  constexpr size_t IndexAt(uint64_t offset) const {
    return static_cast<__uint128_t>(offset) * reciprocal >> 64;
  }
};

constexpr SizeClass DescribeClass(size_t size) {
  size_t pages = PagesFor(std::min(4 * size, 2 * kPageSize));
  while (pages * kPageSize % size > pages * kPageSize / 8) ++pages;
  const size_t blocks = pages * kPageSize / size;
  const uint64_t reciprocal = (__uint128_t{1} << 64) / size + 1;
  return {static_cast<uint32_t>(size), static_cast<uint16_t>(pages), static_cast<uint16_t>(blocks),
          reciprocal, blocks * size * reciprocal};
}

inline constexpr auto kClasses = [] {
  std::array<SizeClass, kClassCount> classes;
  for (size_t size = 8; size <= kMaxSmallSize; size += size < 256 ? 8 : std::bit_floor(size) / 4) {
    classes[ClassFor(size)] = DescribeClass(size);
  }
  return classes;
}();

static_assert(kClasses[ClassFor(100)].size == 112 && kClasses[ClassFor(257)].size == 320);
static_assert(ClassFor(257) == ClassFor(256) + 1 && kClasses.back().size == kMaxSmallSize);

}  // namespace tally::alloc
