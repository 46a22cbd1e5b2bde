#include "lib/base/memory.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/checkers.h"

namespace tally {

size_t PageSize() { return getpagesize(); }

// Raw system calls, because a program may replace mmap with instrumented code of its own.
void* MapPages(size_t bytes, int extra_flags, uintptr_t wish) {
  const long start = syscall(SYS_mmap, wish, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | extra_flags, -1, 0L);
  if (start == -1) return nullptr;
  valgrind::IgnoreRaces(reinterpret_cast<void*>(start), bytes);
  return reinterpret_cast<void*>(start);
}

void UnmapPages(void* start, size_t bytes) { syscall(SYS_munmap, start, bytes); }

}  // namespace tally
