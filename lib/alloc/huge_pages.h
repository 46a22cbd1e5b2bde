// Decides which parts of the heap the kernel may back with huge pages. Under the page heap's lock.
//
// A huge page saves faults and TLB misses, but one touch makes all of it resident. So they are for
// small blocks, which are packed, and for large ones in programs that fill theirs.
#pragma once

#include "lib/alloc/span.h"
#include "lib/base/pages.h"

namespace tally::alloc {

inline constexpr size_t kPagesInHugePage = kHugePageSize / kPageSize;

class HugePages {
 public:
  void OnMapped(Page first, Page end);
  void OnUnmapping(Page first, Page end);
  void OnDiscarding(Page first, Page end);

  // Clean pages are about to be used.
  void OnPackedUse(Page first, Page end, size_t heap_pages);
  void OnLargeBlock(Page first, Page end, size_t heap_pages);

 private:
  // For each huge page that the range touches.
  void Set(Page first, Page end, bool wanted);
  bool Mark(Page page, bool wanted);
  bool IsProbeFilled() const;

  // The heap's first huge page is not made one until the program proves not to be small.
  bool has_mapped_ = false;
  Page plain_page_ = 0;

  // Places where the advice changes. Each takes one of the process's mappings.
  size_t changes_ = 0;

  // The latest large block that was refused huge pages, so that its use can be seen.
  Page probe_first_ = 0;
  Page probe_end_ = 0;
  size_t trusted_pages_ = 0;  // How many more get them before the next probe.
};

}  // namespace tally::alloc
