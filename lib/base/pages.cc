#include "lib/base/pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdarg>

#include "lib/base/call_filter.h"
#include "lib/base/memory.h"
#include "lib/base/system.h"
#include "lib/base/touched_pages.h"

namespace tally {
namespace {

uintptr_t Map(uintptr_t wish, size_t bytes, int extra_flags = 0) {
  const long start = syscall(SYS_mmap, wish, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | extra_flags, -1, 0L);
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

bool AreHugePagesTheDefault() {
  const KeepErrno keep_errno;
  char text[16];
  return InputFile("/sys/kernel/mm/transparent_hugepage/enabled")
      .Read(text)
      .starts_with("[always]");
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

// In two steps, since a move to a fixed place unmaps that place before it finds out that it fails.
bool MovePages(uintptr_t from, uintptr_t to, size_t bytes) {
  constexpr int kDontUnmap = 4;  // MREMAP_DONTUNMAP, which glibc names from 2.32.
  const KeepErrno keep_errno;
  // This fails for locked memory, where the move would unlock all of the mapping around `from`.
  if (syscall(SYS_msync, from, bytes, MS_ASYNC | MS_INVALIDATE) != 0) return false;
  const long parked = syscall(SYS_mremap, from, bytes, bytes, MREMAP_MAYMOVE | kDontUnmap, 0L);
  if (parked == -1) return false;
  if (syscall(SYS_mremap, parked, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to) == -1) {
    std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(parked), bytes);
    Unmap(parked, bytes);
  }
  Map(from, bytes, MAP_FIXED);  // An emulator may take it for unmapped.
  return true;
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

void* MapInKernel(void* wish, size_t bytes, int access, int flags, int file, off_t offset) {
  return reinterpret_cast<void*>(syscall(SYS_mmap, wish, bytes, access, flags, file, offset));
}

int UnmapInKernel(void* start, size_t bytes) {
  return static_cast<int>(syscall(SYS_munmap, start, bytes));
}

void* RemapInKernel(void* start, size_t bytes, size_t new_bytes, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void* wish = va_arg(rest, void*);
  va_end(rest);
  return reinterpret_cast<void*>(syscall(SYS_mremap, start, bytes, new_bytes, flags, wish));
}

bool ProtectPage(void* page, bool accessible) {
  const KeepErrno keep_errno;
  const int protection = accessible ? PROT_READ | PROT_WRITE : PROT_NONE;
  return syscall(SYS_mprotect, page, PageSize(), protection) == 0;
}

}  // namespace tally
