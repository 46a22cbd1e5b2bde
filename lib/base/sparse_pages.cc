#include "lib/base/sparse_pages.h"

#include <sys/mman.h>

#include "lib/base/arena.h"
#include "lib/base/memory_map.h"
#include "lib/base/memory_reserve.h"
#include "lib/base/relaxed.h"
#include "lib/base/system.h"

namespace tally {
namespace {

struct Mapping {
  uintptr_t start;
  Relaxed<uintptr_t> end;
  Mapping* next;
};

constinit std::atomic<Mapping*> mappings = nullptr;

void Note(uintptr_t start, uintptr_t end) {
  auto* fresh = NewForever<Mapping>(start, end, mappings.load());
  while (fresh != nullptr && !mappings.compare_exchange_weak(fresh->next, fresh)) continue;
}

// After mlockall, a new mapping counts against the limit on locked memory, but not what is added
// to one that has been unlocked.
void* MapByGrowing(size_t bytes, int extra_flags, uintptr_t wish) {
  void* seed = MapPages(PageSize(), false, extra_flags, wish);
  if (seed == nullptr) return nullptr;
  syscall(SYS_munlock, seed, PageSize());
  const long start = syscall(SYS_mremap, seed, PageSize(), bytes, MREMAP_MAYMOVE);
  if (start == -1) UnmapPages(seed, PageSize());
  return start != -1 ? reinterpret_cast<void*>(start) : nullptr;
}

// The first sparse range that ends after `address`; empty, at the top, if there is none.
Range NextSparse(uintptr_t address) {
  Range next = {UINTPTR_MAX, UINTPTR_MAX};
  for (const Mapping* each = mappings; each != nullptr; each = each->next) {
    if (each->end > std::max(address, each->start) && each->start < next.start) {
      next = {each->start, each->end};
    }
  }
  return next;
}

// False if the limit does not allow it. The kernel's own pages cannot be locked, nor filled those
// that are inaccessible or past the end of a file.
bool LockDenseParts(const MapEntry& entry) {
  for (uintptr_t at = entry.range.start; at < entry.range.end;) {
    const Range sparse = NextSparse(at);
    const uintptr_t end = std::min(sparse.start, entry.range.end);
    if (end > at && syscall(SYS_mlock, at, end - at) != 0 && entry.writable &&
        !entry.name.starts_with('/')) {
      return false;
    }
    at = sparse.end;
  }
  return true;
}

}  // namespace

// After mlockall, a new mapping is filled at once unless it is inaccessible.
void* MapSparsePages(size_t bytes, int extra_flags, uintptr_t wish) {
  void* start = MapPages(bytes, false, extra_flags, wish);
  if (start == nullptr && errno == EAGAIN) start = MapByGrowing(bytes, extra_flags, wish);
  if (start == nullptr) return nullptr;
  syscall(SYS_munlock, start, bytes);
  syscall(SYS_madvise, start, bytes, MADV_NOHUGEPAGE);
  while (syscall(SYS_mprotect, start, bytes, PROT_READ | PROT_WRITE) != 0) {
    if (memory_reserve::GiveUpPiece()) continue;
    UnmapPages(start, bytes);
    return nullptr;
  }
  const Range range = Range::Of(start, bytes);
  Note(range.start, range.end);
  return start;
}

void UnmapSparsePages(void* start, size_t bytes) {
  const Range gone = Range::Of(start, bytes);
  for (Mapping* each = mappings; each != nullptr; each = each->next) {
    const uintptr_t end = each->end;
    if (gone.start < each->start || gone.end > end) continue;
    each->end = gone.start;
    if (gone.end < end) Note(gone.end, end);
    break;
  }
  UnmapPages(start, bytes);
}

// With MCL_CURRENT the kernel would fill our pages too, and count them against the limit.
int LockAllButSparsePages(int flags) {
  const auto lock_all = [](int how) { return static_cast<int>(syscall(SYS_mlockall, how)); };
  const bool has_future = flags == (MCL_CURRENT | MCL_FUTURE);
  if ((flags != MCL_CURRENT && !has_future) || mappings == nullptr) return lock_all(flags);
  const int saved_errno = errno;
  const MemoryMap map;
  if (!map.ok()) return lock_all(flags);
  if (has_future && lock_all(MCL_FUTURE) != 0) return -1;
  int error = 0;
  map.ForEach([&](const MapEntry& entry) {
    if (error == 0 && !LockDenseParts(entry)) error = errno;
  });
  if (error != 0) syscall(SYS_munlockall);
  errno = error != 0 ? error : saved_errno;
  return error != 0 ? -1 : 0;
}

}  // namespace tally
