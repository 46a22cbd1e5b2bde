// The front: what stands between the entry points and the core.
//
// entry_points.cc deals with the rules of C and C++ (errno, new-handlers, overflow, alignment
// arguments) and leaves the rest to the functions below. A debug library compiles it with
// -DTALLY_FRONT='"its/front.h"', where the same functions are built from core.h, observer.h and
// foreign.h, and leaves front.cc out.
#pragma once

#include <cstring>

#include "lib/alloc/core.h"
#include "lib/alloc/request.h"
#include "lib/alloc/thread_cache.h"

namespace tally::alloc::front {

// The fast paths, which may always decline with null or false. `size` is `requested`, rounded up
// to the alignment if there is one.
inline void* TryAllocate(size_t size, size_t requested) {
  return ThreadCache::Current().TryAllocate(size, requested);
}
inline bool TryFree(void* pointer) { return ThreadCache::Current().TryFree(pointer); }

// True if a small block can stay as it is at the new size.
inline bool TryKeep(void* pointer, size_t size) {
  const size_t usable = ThreadCache::Current().TrySize(pointer);
  return size <= usable && size > usable / 2;
}

// Null if there is no memory.
void* Allocate(const Request& request);

// Accepts null.
void Free(void* pointer, Family family, size_t stated_size, const void* caller);

// Neither `pointer` nor `size` is zero. Null if there is no memory; the block is then unchanged.
void* Reallocate(void* pointer, size_t size, const void* caller);

// `pointer` is not null.
size_t UsableSize(const void* pointer);

// The usable size that such a request would get, or 0 if it cannot be met.
inline size_t SizeFor(size_t size, size_t alignment) { return BlockSizeFor(size, alignment); }

}  // namespace tally::alloc::front
