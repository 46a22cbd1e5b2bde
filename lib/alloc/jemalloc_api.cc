// jemalloc's own functions for blocks. A program that is linked with it, such as Redis, mixes these
// with malloc's, so whoever takes the place of the one set must take that of the other.
//
// Of the flags, those that choose an arena or a cache mean nothing here.
#include <malloc.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "lib/base/api.h"

namespace {

constexpr int kAlignmentLog = 0x3f;
constexpr int kZeroed = 0x40;

}  // namespace

extern "C" {

TALLY_API void* mallocx(size_t size, int flags) {
  const size_t alignment = size_t{1} << (flags & kAlignmentLog);
  void* block = alignment == 1 ? std::malloc(size) : memalign(alignment, size);
  if (block == nullptr || (flags & kZeroed) == 0) return block;
  asm("" : "+r"(block));  // _FORTIFY_SOURCE=3 would allow only the size that was asked for.
  return std::memset(block, 0, malloc_usable_size(block));
}

TALLY_API void* rallocx(void* block, size_t size, int flags) {
  if ((flags & (kAlignmentLog | kZeroed)) == 0) return std::realloc(block, size != 0 ? size : 1);
  void* moved = mallocx(size, flags);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, block, std::min(size, malloc_usable_size(block)));
  std::free(block);
  return moved;
}

// The size that a block has after an attempt to change it in place, which may always fail.
TALLY_API size_t xallocx(void* block, size_t, size_t, int) { return malloc_usable_size(block); }

TALLY_API size_t sallocx(void* block, int) { return malloc_usable_size(block); }
TALLY_API void dallocx(void* block, int) { std::free(block); }
TALLY_API void sdallocx(void* block, size_t, int) { std::free(block); }
}
