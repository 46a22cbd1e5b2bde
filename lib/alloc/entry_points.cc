// The tc_ functions, and the functions of libc and libstdc++ that they replace.
#include <gperftools/nallocx.h>
#include <gperftools/tcmalloc.h>
#include <malloc.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>
#include <new>

#include "lib/alloc/core.h"
#include "lib/alloc/request.h"
#include "lib/alloc/sanitizer_heap.h"
#include "lib/alloc/statistics.h"
#include "lib/base/api.h"
#include "lib/base/libc.h"
#include "lib/base/memory.h"

#ifndef TALLY_FRONT
#define TALLY_FRONT "lib/alloc/front.h"
#endif
#include TALLY_FRONT

// In a function that is always inlined, this is the caller of the entry point.
#define TALLY_CALLER __builtin_return_address(0)

// A fast path should not straddle more cache lines than it must.
#define TALLY_HOT __attribute__((aligned(64), hot))

namespace tally::alloc {
namespace {

constinit std::atomic<int> malloc_uses_new_handler = 0;

// Repeats `attempt` for as long as a new-handler returns. One that throws ends it too.
void* RetryWithNewHandler(auto attempt) {
  try {
    while (const std::new_handler handler = std::get_new_handler()) {
      handler();
      if (void* block = attempt()) return block;
    }
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
  return nullptr;
}

void* Fail(int error) {
  errno = error;
  return nullptr;
}

void* AttemptAsMalloc(auto attempt) {
  void* block = attempt();
  if (block == nullptr && malloc_uses_new_handler != 0) block = RetryWithNewHandler(attempt);
  return block != nullptr ? block : Fail(ENOMEM);
}

// The slow paths take their arguments in registers, so that the fast ones need no stack frame.

[[gnu::noinline]] void* MallocSlow(size_t size, size_t alignment, bool zeroed,
                                   const void* caller) noexcept {
  if (sanitizer_heap::IsInUse()) return sanitizer_heap::Malloc(size, alignment, zeroed);
  const Request request = {size, alignment, caller, Family::kMalloc, zeroed};
  return AttemptAsMalloc([&] { return front::Allocate(request); });
}

[[gnu::noinline]] void* NewSlow(size_t size, size_t alignment, Family family, const void* caller) {
  if (sanitizer_heap::IsInUse()) return sanitizer_heap::New(size, alignment, family);
  for (;;) {
    if (void* block = front::Allocate({size, alignment, caller, family})) return block;
    const std::new_handler handler = std::get_new_handler();
    if (handler == nullptr) throw std::bad_alloc();
    handler();
  }
}

[[gnu::noinline]] void* NothrowNewSlow(size_t size, size_t alignment, Family family,
                                       const void* caller) noexcept {
  if (sanitizer_heap::IsInUse()) return sanitizer_heap::NothrowNew(size, alignment, family);
  const auto attempt = [&] { return front::Allocate({size, alignment, caller, family}); };
  void* block = attempt();
  if (block == nullptr) block = RetryWithNewHandler(attempt);
  return block != nullptr ? block : Fail(ENOMEM);
}

[[gnu::noinline]] void FreeSlow(void* pointer, Family family, size_t size, const void* caller,
                                size_t alignment) noexcept {
  if (sanitizer_heap::IsInUse()) return sanitizer_heap::Free(pointer, family, size, alignment);
  front::Free(pointer, family, size, caller);
}

[[gnu::noinline]] void* ReallocSlow(void* pointer, size_t size, const void* caller) noexcept {
  if (sanitizer_heap::IsInUse()) return sanitizer_heap::Realloc(pointer, size);
  if (size == 0) {
    front::Free(pointer, Family::kMalloc, kUnstatedSize, caller);
    return nullptr;
  }
  return AttemptAsMalloc([&] { return front::Reallocate(pointer, size, caller); });
}

[[gnu::always_inline]] inline void* TryAligned(size_t size, size_t alignment) {
  if (__builtin_constant_p(alignment) && alignment == 1) return front::TryAllocate(size, size);
  const size_t rounded = AlignUp(size, alignment);  // 0 on overflow.
  // A span of small blocks is aligned only to a page.
  return rounded != 0 && alignment <= kPageSize ? front::TryAllocate(rounded, size) : nullptr;
}

[[gnu::always_inline]] inline void* Malloc(size_t size, size_t alignment = 1) {
  if (void* block = TryAligned(size, alignment)) [[likely]] {
    return block;
  }
  return MallocSlow(size, alignment, false, TALLY_CALLER);
}

[[gnu::always_inline]] inline void* New(Family family, size_t size,
                                        std::align_val_t alignment = std::align_val_t{1}) {
  if (void* block = TryAligned(size, static_cast<size_t>(alignment))) [[likely]] {
    return block;
  }
  return NewSlow(size, static_cast<size_t>(alignment), family, TALLY_CALLER);
}

[[gnu::always_inline]] inline void* NothrowNew(Family family, size_t size,
                                               std::align_val_t alignment = std::align_val_t{1}) {
  if (void* block = TryAligned(size, static_cast<size_t>(alignment))) [[likely]] {
    return block;
  }
  return NothrowNewSlow(size, static_cast<size_t>(alignment), family, TALLY_CALLER);
}

[[gnu::always_inline]] inline void Free(Family family, void* pointer, size_t size = kUnstatedSize,
                                        std::align_val_t alignment = std::align_val_t{1}) {
  if (!front::TryFree(pointer)) [[unlikely]] {
    if (pointer == nullptr) return;
    FreeSlow(pointer, family, size, TALLY_CALLER, static_cast<size_t>(alignment));
  }
}

// Whether any memory went back to the system.
[[maybe_unused]] bool Trim() {
  const size_t before = GetStatistics().released_pages;
  ReleaseMemory(SIZE_MAX);
  return GetStatistics().released_pages > before;
}

}  // namespace
}  // namespace tally::alloc

using namespace tally::alloc;
using std::align_val_t;
using std::nothrow_t;

TALLY_HOT void* tc_malloc(size_t size) noexcept { return Malloc(size); }
TALLY_HOT void tc_free(void* pointer) noexcept { Free(Family::kMalloc, pointer); }
void tc_cfree(void* pointer) noexcept { Free(Family::kMalloc, pointer); }
void tc_free_sized(void* pointer, size_t size) noexcept { Free(Family::kMalloc, pointer, size); }
void tc_free_aligned_sized(void* pointer, size_t, size_t size) noexcept {
  Free(Family::kMalloc, pointer, size);
}

void* tc_malloc_skip_new_handler(size_t size) noexcept {
  if (sanitizer_heap::IsInUse()) return sanitizer_heap::Malloc(size, 1, false);
  void* block = front::Allocate({size, 1, TALLY_CALLER});
  return block != nullptr ? block : Fail(ENOMEM);
}

TALLY_HOT void* tc_calloc(size_t count, size_t size) noexcept {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) return Fail(ENOMEM);
  if (void* block = front::TryAllocate(bytes, bytes)) [[likely]] {
    return std::memset(block, 0, bytes);
  }
  return MallocSlow(bytes, 1, true, TALLY_CALLER);
}

TALLY_HOT void* tc_realloc(void* pointer, size_t size) noexcept {
  if (pointer == nullptr) return Malloc(size);
  if (front::TryKeep(pointer, size)) return pointer;
  return ReallocSlow(pointer, size, TALLY_CALLER);
}

// As in glibc, an alignment that is not a power of two is rounded up to one.
void* tc_memalign(size_t alignment, size_t size) noexcept {
  if (alignment > SIZE_MAX / 2 + 1) return Fail(EINVAL);
  return Malloc(size, std::bit_ceil(alignment));
}

int tc_posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  if (!std::has_single_bit(alignment) || alignment < sizeof(void*)) return EINVAL;
  void* block = Malloc(size, alignment);
  if (block == nullptr) return ENOMEM;
  *result = block;
  return 0;
}

void* tc_valloc(size_t size) noexcept { return Malloc(size, tally::PageSize()); }

void* tc_pvalloc(size_t size) noexcept {
  const size_t page = tally::PageSize();
  const size_t rounded = tally::AlignUp(size != 0 ? size : 1, page);
  return rounded != 0 ? Malloc(rounded, page) : Fail(ENOMEM);
}

size_t tc_malloc_size(void* pointer) noexcept {
  if (sanitizer_heap::IsInUse()) return sanitizer_heap::UsableSize(pointer);
  return pointer != nullptr ? front::UsableSize(pointer) : 0;
}

size_t tc_nallocx(size_t size, int flags) {
  if (sanitizer_heap::IsInUse()) return size;
  return front::SizeFor(size, size_t{1} << (flags & 63));
}

int tc_set_new_mode(int flag) noexcept { return malloc_uses_new_handler.exchange(flag); }
int tc_query_new_mode() noexcept { return malloc_uses_new_handler; }
int tc_mallopt(int, int) noexcept { return 1; }
void tc_malloc_stats() noexcept { PrintStatistics(); }
struct mallinfo tc_mallinfo() noexcept {
  return DescribeHeap<struct mallinfo>();
}
extern "C" TALLY_API struct mallinfo2 tc_mallinfo2() noexcept {
  return DescribeHeap<struct mallinfo2>();
}

const char* tc_version(int* major, int* minor, const char** patch) noexcept {
  if (major != nullptr) *major = TC_VERSION_MAJOR;
  if (minor != nullptr) *minor = TC_VERSION_MINOR;
  if (patch != nullptr) *patch = TC_VERSION_PATCH;
  return TC_VERSION_STRING;
}

TALLY_HOT void* tc_new(size_t size) { return New(Family::kNew, size); }
void* tc_new_nothrow(size_t size, const nothrow_t&) noexcept {
  return NothrowNew(Family::kNew, size);
}
void* tc_new_aligned(size_t size, align_val_t alignment) {
  return New(Family::kNew, size, alignment);
}
void* tc_new_aligned_nothrow(size_t size, align_val_t alignment, const nothrow_t&) noexcept {
  return NothrowNew(Family::kNew, size, alignment);
}
TALLY_HOT void tc_delete(void* pointer) noexcept { Free(Family::kNew, pointer); }
TALLY_HOT void tc_delete_sized(void* pointer, size_t size) noexcept {
  Free(Family::kNew, pointer, size);
}
void tc_delete_nothrow(void* pointer, const nothrow_t&) noexcept { Free(Family::kNew, pointer); }
void tc_delete_aligned(void* pointer, align_val_t alignment) noexcept {
  Free(Family::kNew, pointer, kUnstatedSize, alignment);
}
void tc_delete_sized_aligned(void* pointer, size_t size, align_val_t alignment) noexcept {
  Free(Family::kNew, pointer, size, alignment);
}
void tc_delete_aligned_nothrow(void* pointer, align_val_t alignment, const nothrow_t&) noexcept {
  Free(Family::kNew, pointer, kUnstatedSize, alignment);
}

TALLY_HOT void* tc_newarray(size_t size) { return New(Family::kNewArray, size); }
void* tc_newarray_nothrow(size_t size, const nothrow_t&) noexcept {
  return NothrowNew(Family::kNewArray, size);
}
void* tc_newarray_aligned(size_t size, align_val_t alignment) {
  return New(Family::kNewArray, size, alignment);
}
void* tc_newarray_aligned_nothrow(size_t size, align_val_t alignment, const nothrow_t&) noexcept {
  return NothrowNew(Family::kNewArray, size, alignment);
}
TALLY_HOT void tc_deletearray(void* pointer) noexcept { Free(Family::kNewArray, pointer); }
TALLY_HOT void tc_deletearray_sized(void* pointer, size_t size) noexcept {
  Free(Family::kNewArray, pointer, size);
}
void tc_deletearray_nothrow(void* pointer, const nothrow_t&) noexcept {
  Free(Family::kNewArray, pointer);
}
void tc_deletearray_aligned(void* pointer, align_val_t alignment) noexcept {
  Free(Family::kNewArray, pointer, kUnstatedSize, alignment);
}
void tc_deletearray_sized_aligned(void* pointer, size_t size, align_val_t alignment) noexcept {
  Free(Family::kNewArray, pointer, size, alignment);
}
void tc_deletearray_aligned_nothrow(void* pointer, align_val_t alignment,
                                    const nothrow_t&) noexcept {
  Free(Family::kNewArray, pointer, kUnstatedSize, alignment);
}

// A sanitizer needs its own malloc, so a build for one has only the tc_ names.
#ifndef TALLY_KEEP_SYSTEM_MALLOC

// Weak, so that a program with its own operator new can still link the archive.
#define TALLY_REPLACE(target) TALLY_API __attribute__((weak, alias(#target)))

// An alias inherits libc's attributes for its name, which GCC would like to see on the target.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmissing-attributes"
#endif

TALLY_REPLACE(tc_new) void* operator new(size_t);
TALLY_REPLACE(tc_new_nothrow) void* operator new(size_t, const nothrow_t&) noexcept;
TALLY_REPLACE(tc_new_aligned) void* operator new(size_t, align_val_t);
TALLY_REPLACE(tc_new_aligned_nothrow)
void* operator new(size_t, align_val_t, const nothrow_t&) noexcept;
TALLY_REPLACE(tc_delete) void operator delete(void*) noexcept;
TALLY_REPLACE(tc_delete_sized) void operator delete(void*, size_t) noexcept;
TALLY_REPLACE(tc_delete_nothrow) void operator delete(void*, const nothrow_t&) noexcept;
TALLY_REPLACE(tc_delete_aligned) void operator delete(void*, align_val_t) noexcept;
TALLY_REPLACE(tc_delete_sized_aligned) void operator delete(void*, size_t, align_val_t) noexcept;
TALLY_REPLACE(tc_delete_aligned_nothrow)
void operator delete(void*, align_val_t, const nothrow_t&) noexcept;
TALLY_REPLACE(tc_newarray) void* operator new[](size_t);
TALLY_REPLACE(tc_newarray_nothrow) void* operator new[](size_t, const nothrow_t&) noexcept;
TALLY_REPLACE(tc_newarray_aligned) void* operator new[](size_t, align_val_t);
TALLY_REPLACE(tc_newarray_aligned_nothrow)
void* operator new[](size_t, align_val_t, const nothrow_t&) noexcept;
TALLY_REPLACE(tc_deletearray) void operator delete[](void*) noexcept;
TALLY_REPLACE(tc_deletearray_sized) void operator delete[](void*, size_t) noexcept;
TALLY_REPLACE(tc_deletearray_nothrow) void operator delete[](void*, const nothrow_t&) noexcept;
TALLY_REPLACE(tc_deletearray_aligned) void operator delete[](void*, align_val_t) noexcept;
TALLY_REPLACE(tc_deletearray_sized_aligned)
void operator delete[](void*, size_t, align_val_t) noexcept;
TALLY_REPLACE(tc_deletearray_aligned_nothrow)
void operator delete[](void*, align_val_t, const nothrow_t&) noexcept;

extern "C" {
TALLY_REPLACE(tc_malloc) void* malloc(size_t) noexcept;
TALLY_REPLACE(tc_malloc) void* __libc_malloc(size_t) noexcept;
TALLY_REPLACE(tc_free) void free(void*) noexcept;
TALLY_REPLACE(tc_free) void __libc_free(void*) noexcept;
TALLY_REPLACE(tc_cfree) void cfree(void*) noexcept;
TALLY_REPLACE(tc_cfree) void __libc_cfree(void*) noexcept;
TALLY_REPLACE(tc_free_sized) void free_sized(void*, size_t) noexcept;
TALLY_REPLACE(tc_free_aligned_sized) void free_aligned_sized(void*, size_t, size_t) noexcept;
TALLY_REPLACE(tc_calloc) void* calloc(size_t, size_t) noexcept;
TALLY_REPLACE(tc_calloc) void* __libc_calloc(size_t, size_t) noexcept;
TALLY_REPLACE(tc_realloc) void* realloc(void*, size_t) noexcept;
TALLY_REPLACE(tc_realloc) void* __libc_realloc(void*, size_t) noexcept;
TALLY_REPLACE(tc_memalign) void* memalign(size_t, size_t) noexcept;
TALLY_REPLACE(tc_memalign) void* __libc_memalign(size_t, size_t) noexcept;
TALLY_REPLACE(tc_memalign) void* aligned_alloc(size_t, size_t) noexcept;
TALLY_REPLACE(tc_posix_memalign) int posix_memalign(void**, size_t, size_t) noexcept;
TALLY_REPLACE(tc_posix_memalign) int __posix_memalign(void**, size_t, size_t) noexcept;
TALLY_REPLACE(tc_valloc) void* valloc(size_t) noexcept;
TALLY_REPLACE(tc_valloc) void* __libc_valloc(size_t) noexcept;
TALLY_REPLACE(tc_pvalloc) void* pvalloc(size_t) noexcept;
TALLY_REPLACE(tc_pvalloc) void* __libc_pvalloc(size_t) noexcept;
TALLY_REPLACE(tc_malloc_size) size_t malloc_size(void*) noexcept;
TALLY_REPLACE(tc_malloc_size) size_t malloc_usable_size(void*) noexcept;
TALLY_REPLACE(tc_nallocx) size_t nallocx(size_t, int);
TALLY_REPLACE(tc_mallopt) int mallopt(int, int) noexcept;
TALLY_REPLACE(tc_malloc_stats) void malloc_stats() noexcept;
TALLY_REPLACE(tc_mallinfo) struct mallinfo mallinfo() noexcept;
TALLY_REPLACE(tc_mallinfo2) struct mallinfo2 mallinfo2() noexcept;

// A static program that called a function which only glibc's allocator had would get all of it.
TALLY_API __attribute__((weak)) int malloc_trim(size_t) noexcept { return Trim() ? 1 : 0; }
TALLY_API __attribute__((weak)) int malloc_info(int options, FILE* file) noexcept {
  if (options != 0) return Fail(EINVAL), -1;
  PrintStatisticsAsXml(file);
  return 0;
}

#if !__GLIBC_PREREQ(2, 34)
// For the same reason, what mtrace and mcheck refer to. Hidden, since libc.so needs its own.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define TALLY_UNUSED(type, name) [[gnu::weak, gnu::visibility("hidden")]] type name = {}
TALLY_UNUSED(decltype(__malloc_hook), __malloc_hook);
TALLY_UNUSED(decltype(__free_hook), __free_hook);
TALLY_UNUSED(decltype(__realloc_hook), __realloc_hook);
TALLY_UNUSED(decltype(__memalign_hook), __memalign_hook);
TALLY_UNUSED(int, __libc_malloc_initialized);
#endif
}

#endif
