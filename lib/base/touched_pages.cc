#include "lib/base/touched_pages.h"

#include <sys/mman.h>

namespace tally {

void* MapSparsePages(size_t bytes, int extra_flags, uintptr_t wish) {
  void* start = MapPages(bytes, extra_flags, wish);
  if (start != nullptr) syscall(SYS_madvise, start, bytes, MADV_NOHUGEPAGE);
  return start;
}

// mincore would call a page that is swapped out unused.
bool PageUse::IsTouched(uintptr_t address) {
  const uintptr_t page = address / PageSize();
  if (page - first_page_ >= count_) {
    if (!map_) map_.emplace("/proc/self/pagemap");
    const long size = syscall(SYS_pread64, map_->descriptor(), entries_, sizeof entries_,
                              page * sizeof(uint64_t));
    if (size <= 0) return true;
    first_page_ = page;
    count_ = size / sizeof(uint64_t);
  }
  constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
  return (entries_[page - first_page_] & kPresentOrSwapped) != 0;
}

}  // namespace tally
