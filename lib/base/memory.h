// Memory straight from the kernel. Async-signal-safe; never calls malloc.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tally {

size_t PageSize();

// `alignment` is a power of two.
constexpr uintptr_t AlignDown(uintptr_t value, size_t alignment) {
  return value & ~(alignment - 1);
}
constexpr uintptr_t AlignUp(uintptr_t value, size_t alignment) {
  return AlignDown(value + alignment - 1, alignment);
}

// Zeroed pages that cost nothing until they are touched, or null if the system has none.
// `extra_flags` go to mmap, and the pages start at `wish` if that is free.
void* MapPages(size_t bytes, bool accessible = true, int extra_flags = 0, uintptr_t wish = 0);
void UnmapPages(void* start, size_t bytes);

}  // namespace tally
