// Decides where the heap grows, and when it gives addresses up. Under the page heap's lock.
//
// Mapped addresses count against the process even when they hold nothing: under `ulimit -v`, and in
// the kernel's check at fork. But mapping them anew costs faults, so a program that keeps coming
// back for a huge block keeps it.
#pragma once

#include "lib/alloc/huge_pages.h"

namespace tally::alloc {

class AddressSpace {
 public:
  static constexpr size_t kFewestUnmappedPages = 2 * kPagesInHugePage;

  size_t mapped_pages() const { return mapped_pages_; }

  // By so many the heap is smaller than it has been.
  size_t given_up_pages() const { return most_pages_ - mapped_pages_; }

  // The lowest run of so many pages that are not the heap's. Others may have mapped them.
  Page FindGap(size_t pages);
  bool IsGap(Page first, size_t pages) const { return EndOfOwned(first, pages) == 0; }

  void OnMapped(Page wish, Page first, size_t pages);
  void OnUnmapped(Page first, size_t pages);
  void OnRefusal(size_t pages);

  // Whether to unmap a free span, of which so many pages have just been freed.
  bool GivesUp(const Span& span, size_t freed_pages);

 private:
  static constexpr size_t kNoLimit = SIZE_MAX;

  // The end of the first huge page of the heap's in this range, or 0.
  Page EndOfOwned(Page first, size_t pages) const;

  size_t mapped_pages_ = 0;
  size_t most_pages_ = 0;
  Page lowest_gap_ = 0;
  Page highest_end_ = 0;

  // While the heap is larger than either, no free span is kept.
  size_t pages_under_limit_ = kNoLimit;
  size_t pages_after_refusal_ = kNoLimit;

  size_t longest_kept_ = PagesFor(64 << 20);
  size_t last_given_up_ = 0;
  size_t mapped_since_ = 0;
};

}  // namespace tally::alloc
