#include "lib/base/memory.h"

#include <sys/mman.h>

#include "lib/base/checkers.h"
#include "lib/base/memory_reserve.h"
#include "lib/base/system.h"

namespace tally {

size_t PageSize() { return getpagesize(); }

// Raw system calls, because a program may replace mmap with instrumented code of its own.
void* MapPages(size_t bytes, bool accessible, int extra_flags, uintptr_t wish) {
  long start;
  do {
    start = syscall(SYS_mmap, wish, bytes, accessible ? PROT_READ | PROT_WRITE : PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | extra_flags, -1, 0L);
  } while (start == -1 && errno == ENOMEM && memory_reserve::GiveUpPiece());
  if (start == -1) return nullptr;
  valgrind::IgnoreRaces(reinterpret_cast<void*>(start), bytes);
  return reinterpret_cast<void*>(start);
}

void UnmapPages(void* start, size_t bytes) { syscall(SYS_munmap, start, bytes); }

}  // namespace tally
