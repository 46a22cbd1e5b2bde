#include "lib/heap/wrap_mapping.h"

#include <sys/mman.h>

#include <cstdarg>

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/next_symbol.h"
#include "lib/base/pages.h"
#include "lib/heap/mappings.h"
#include "lib/process/wrapper.h"

extern "C" void* __sbrk(intptr_t bytes) noexcept;

namespace tally::heap {
namespace {

constinit std::atomic next_mmap = MapInKernel;
constinit std::atomic next_munmap = UnmapInKernel;
constinit std::atomic next_mremap = RemapInKernel;

Range PagesOf(void* start, size_t bytes) { return Range::Of(start, AlignUp(bytes, PageSize())); }

// Failed calls are of no interest.
[[gnu::noinline]] void Log(std::string_view call, void* start, ptrdiff_t bytes) {
  LogLine() << call << "(start=" << Address{start} << ", len=" << bytes << ')';
}

bool IsWatched() { return mappings::are_recorded || mappings::are_logged; }

}  // namespace

void PrepareMappingWrappers() {
  next_mmap = NextSymbol("mmap", MapInKernel).get();
  next_munmap = NextSymbol("munmap", UnmapInKernel).get();
  next_mremap = NextSymbol("mremap", RemapInKernel).get();
}

}  // namespace tally::heap

using namespace tally;
using namespace tally::heap;

TALLY_WRAPPER void* mmap(void* wish, size_t bytes, int access, int flags, int file,
                         off_t offset) noexcept {
  if (!IsWatched()) return next_mmap.load()(wish, bytes, access, flags, file, offset);
  void* start = next_mmap.load()(wish, bytes, access, flags, file, offset);
  if (start == MAP_FAILED) return start;
  if (mappings::are_logged) Log("mmap", start, static_cast<ptrdiff_t>(bytes));
  mappings::Add(PagesOf(start, bytes), __builtin_return_address(0));
  return start;
}

TALLY_WRAPPER __attribute__((alias("mmap"))) void* mmap64(void*, size_t, int, int, int,
                                                          off64_t) noexcept;

TALLY_WRAPPER int munmap(void* start, size_t bytes) noexcept {
  if (!IsWatched()) return next_munmap.load()(start, bytes);
  const mappings::Ticket ticket = mappings::TakeTicket();
  if (next_munmap.load()(start, bytes) != 0) return -1;
  if (mappings::are_logged) Log("munmap", start, static_cast<ptrdiff_t>(bytes));
  mappings::Remove(PagesOf(start, bytes), ticket);
  return 0;
}

TALLY_WRAPPER void* mremap(void* start, size_t bytes, size_t new_bytes, int flags, ...) noexcept {
  constexpr int kDontUnmap = 4;  // MREMAP_DONTUNMAP, which glibc names from 2.32.
  va_list rest;
  va_start(rest, flags);
  void* wish = (flags & (MREMAP_FIXED | kDontUnmap)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const mappings::Ticket ticket = mappings::TakeTicket();
  void* moved = next_mremap.load()(start, bytes, new_bytes, flags, wish);
  if (moved == MAP_FAILED || !IsWatched()) return moved;
  if (mappings::are_logged) Log("mremap", moved, static_cast<ptrdiff_t>(new_bytes));
  if ((flags & kDontUnmap) == 0) mappings::Remove(PagesOf(start, bytes), ticket);
  mappings::Add(PagesOf(moved, new_bytes), __builtin_return_address(0));
  return moved;
}

TALLY_WRAPPER void* sbrk(intptr_t bytes) noexcept {
  const mappings::Ticket ticket = mappings::TakeTicket();
  auto* old_end = static_cast<char*>(__sbrk(bytes));
  if (old_end == MAP_FAILED || bytes == 0 || !IsWatched()) return old_end;
  if (mappings::are_logged) Log("sbrk", old_end, bytes);
  if (bytes > 0) {
    mappings::Add(Range::Of(old_end, bytes), __builtin_return_address(0));
  } else {
    mappings::Remove(Range::Of(old_end + bytes, -bytes), ticket);
  }
  return old_end;
}
