// The debug libraries' front. lib/alloc/front.h says what each function does.
#pragma once

#include "lib/alloc/core.h"
#include "lib/alloc/request.h"

namespace tally::alloc::front {

inline void* TryAllocate(size_t, size_t) { return nullptr; }
inline bool TryFree(void*) { return false; }
inline bool TryKeep(void*, size_t) { return false; }

void* Allocate(const Request& request);
void Free(void* pointer, Family family, size_t stated_size, const void* caller);
void* Reallocate(void* pointer, size_t size, const void* caller);

// A guard follows the very bytes that were asked for.
size_t UsableSize(const void* pointer);
inline size_t SizeFor(size_t size, size_t alignment) {
  return BlockSizeFor(size, alignment) != 0 ? size : 0;
}

}  // namespace tally::alloc::front
