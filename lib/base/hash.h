#pragma once

#define XXH_INLINE_ALL
#define XXH_NO_STDLIB
#include <xxhash.h>

#include <cstddef>
#include <cstdint>

namespace tally {

inline uint64_t HashBytes(const void* bytes, size_t size, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

}  // namespace tally
