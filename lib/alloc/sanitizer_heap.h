// A sanitizer finds bugs only in the blocks of its own malloc. So where there is one, it gets every
// request, whether its library or ours comes first. Our heap stays empty, and so every fast path
// declines without having to ask.
//
// Tail calls keep our frames out of its reports, and LeakSanitizer knows the loader's blocks by
// their caller.
#pragma once

#include <cstddef>

#include "lib/alloc/request.h"

// The names under which a sanitizer offers its replacements. Null without one.
extern "C" {
#pragma GCC visibility push(default)
[[gnu::weak]] void* __interceptor_malloc(size_t) noexcept;
[[gnu::weak]] void* __interceptor_realloc(void*, size_t) noexcept;
[[gnu::weak]] size_t __interceptor_malloc_usable_size(void*) noexcept;
#pragma GCC visibility pop
}

namespace tally::alloc::sanitizer_heap {

#ifdef TALLY_KEEP_SYSTEM_MALLOC
inline bool IsInUse() { return false; }  // The allocator itself is being checked.
#else
inline bool IsInUse() { return __interceptor_malloc != nullptr; }
#endif

// An `alignment` of 1 is one that the caller did not name.
void* Malloc(size_t size, size_t alignment, bool zeroed) noexcept;
void* New(size_t size, size_t alignment, Family family);
void* NothrowNew(size_t size, size_t alignment, Family family) noexcept;
void Free(void* pointer, Family family, size_t stated_size, size_t alignment) noexcept;

inline void* Realloc(void* pointer, size_t size) noexcept {
  return __interceptor_realloc(pointer, size);
}
inline size_t UsableSize(void* pointer) noexcept {
  return __interceptor_malloc_usable_size(pointer);
}

}  // namespace tally::alloc::sanitizer_heap
