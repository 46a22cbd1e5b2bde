#pragma once

#include <cstddef>
#include <cstdint>

namespace tally {

// xxHash, compiled into the library. Async-signal-safe.
uint64_t HashBytes(const void* bytes, size_t size, uint64_t seed = 0);

}  // namespace tally
