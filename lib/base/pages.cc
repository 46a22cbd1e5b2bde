#include "lib/base/pages.h"

#include <sys/mman.h>

#include <algorithm>

#include "lib/base/call_filter.h"
#include "lib/base/memory.h"
#include "lib/base/system.h"
#include "lib/base/touched_pages.h"

namespace tally {
namespace {

uintptr_t Map(uintptr_t wish, size_t bytes) {
  const long start =
      syscall(SYS_mmap, wish, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
  return start == -1 ? 0 : start;
}

void Unmap(uintptr_t start, size_t bytes) {
  if (bytes != 0) UnmapPages(reinterpret_cast<void*>(start), bytes);
}

}  // namespace

// A huge page takes the place of one page of page-table entries.
bool KernelHasOurHugePageSize() {
  return PageSize() / sizeof(uint64_t) * PageSize() == kHugePageSize;
}

// The kernel hands out addresses downwards, so it is long before it comes to this one.
uintptr_t RoomyAddress() {
  const KeepErrno keep_errno;
  const uintptr_t next = Map(0, PageSize());
  if (next != 0) Unmap(next, PageSize());
  return AlignDown(next - next / 512, kHugePageSize);
}

uintptr_t MapHeapPages(uintptr_t wish, size_t bytes, size_t alignment) {
  const KeepErrno keep_errno;
  const uintptr_t exact = Map(wish, bytes);
  if (exact % alignment == 0) return exact;
  Unmap(exact, bytes);

  const uintptr_t padded = Map(0, bytes + alignment);
  if (padded == 0) return 0;
  const uintptr_t start = AlignUp(padded, alignment);
  Unmap(padded, start - padded);
  Unmap(start + bytes, padded + alignment - start);
  return start;
}

bool DiscardPages(uintptr_t start, size_t bytes) {
  const KeepErrno keep_errno;
  return syscall(SYS_madvise, start, bytes, MADV_DONTNEED) == 0;
}

void AdviseHugePages(uintptr_t start, size_t bytes, bool wanted) {
  const KeepErrno keep_errno;
  syscall(SYS_madvise, start, bytes, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void CollapsePages(uintptr_t start, size_t bytes) {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, which glibc 2.36 does not name.
  const KeepErrno keep_errno;
  syscall(SYS_madvise, start, bytes, kCollapse);
}

bool IsMostlyResident(uintptr_t start, size_t bytes) {
  const KeepErrno keep_errno;
  unsigned char states[256];
  const size_t pages = std::min(bytes / PageSize(), sizeof states);
  // Reading /proc costs less than finding out whether the filter allows mincore.
  if (HasCallFilter()) return 2 * PageUse().CountResident(start, pages) > pages;
  if (syscall(SYS_mincore, start, pages * PageSize(), states) != 0) return false;
  const size_t resident =
      std::count_if(states, states + pages, [](int state) { return state & 1; });
  return 2 * resident > pages;
}

bool ProtectPage(void* page, bool accessible) {
  const KeepErrno keep_errno;
  const int protection = accessible ? PROT_READ | PROT_WRITE : PROT_NONE;
  return syscall(SYS_mprotect, page, PageSize(), protection) == 0;
}

}  // namespace tally
