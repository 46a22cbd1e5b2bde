#include "lib/base/memory.h"

#include <sys/mman.h>

#include "lib/base/checkers.h"
#include "lib/base/memory_map.h"
#include "lib/base/memory_reserve.h"
#include "lib/base/system.h"

namespace tally {
namespace {

// Raw system calls, because a program may replace mmap with instrumented code of its own.
void* Map(size_t bytes, int protection, int extra_flags, uintptr_t wish) {
  long start;
  do {
    start = syscall(SYS_mmap, wish, bytes, protection,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | extra_flags, -1, 0L);
  } while (start == -1 && memory_reserve::GiveUpPiece());
  if (start == -1) return nullptr;
  valgrind::IgnoreRaces(reinterpret_cast<void*>(start), bytes);
  return reinterpret_cast<void*>(start);
}

// The kernel's own flags mark sparse pages, so each of our libraries knows those of the others.
bool IsSparse(const MapEntry& entry) {
  return entry.is_anonymous() && entry.HasFlag("rr") && entry.HasFlag("nr");
}

}  // namespace

size_t PageSize() { return getpagesize(); }

void* MapPages(size_t bytes) { return Map(bytes, PROT_READ | PROT_WRITE, 0, 0); }

// After mlockall, a new mapping is filled at once unless it is inaccessible.
void* MapSparsePages(size_t bytes, int extra_flags, uintptr_t wish) {
  void* start = Map(bytes, PROT_NONE, extra_flags, wish);
  if (start == nullptr) return nullptr;
  syscall(SYS_munlock, start, bytes);
  syscall(SYS_madvise, start, bytes, MADV_NOHUGEPAGE);
  syscall(SYS_madvise, start, bytes, MADV_RANDOM);
  while (syscall(SYS_mprotect, start, bytes, PROT_READ | PROT_WRITE) != 0) {
    if (memory_reserve::GiveUpPiece()) continue;
    UnmapPages(start, bytes);
    return nullptr;
  }
  return start;
}

void UnmapPages(void* start, size_t bytes) { syscall(SYS_munmap, start, bytes); }

// Everything is locked without being filled, and then all but the sparse pages are filled.
int LockAllButSparsePages(int flags) {
  const auto lock_all = [](int how) { return static_cast<int>(syscall(SYS_mlockall, how)); };
  if ((flags & (MCL_CURRENT | MCL_ONFAULT)) != MCL_CURRENT) return lock_all(flags);
  if (lock_all(flags | MCL_ONFAULT) != 0) return -1;
  if ((flags & MCL_FUTURE) != 0) lock_all(MCL_FUTURE);
  const KeepErrno keep_errno;
  const MemoryMap map(MemoryMap::kWithFlags);
  if (!map.ok()) return lock_all(flags);
  map.ForEach([](const MapEntry& entry) {
    syscall(IsSparse(entry) ? SYS_munlock : SYS_mlock, entry.range.start, entry.range.size());
  });
  return 0;
}

}  // namespace tally
