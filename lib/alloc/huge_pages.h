// Decides which parts of the heap the kernel may back with huge pages. Under the page heap's lock.
//
// A huge page saves faults and TLB misses, but one touch makes all of it resident. So they are for
// small blocks, which are packed, and for large ones in programs that fill such blocks.
#pragma once

#include <optional>

#include "lib/alloc/span.h"
#include "lib/base/pages.h"

namespace tally::alloc {

inline constexpr size_t kPagesInHugePage = kHugePageSize / kPageSize;

// What clean pages are taken for.
enum class Use { kPacked, kLarge, kZeroed };

class HugePages {
 public:
  void OnMapped(Page first, Page end);
  void OnUnmapping(Page first, Page end);
  void OnDiscarding(Page first, Page end);

  // Clean pages are about to be used.
  void OnUse(Page first, Page end, Use use, size_t heap_pages);

  // Looks whether the program has filled the blocks that were last refused.
  void Review(size_t heap_pages);

  // Gives the kernel the advice for these whole huge pages again.
  void Repeat(Page first, Page end) const;

 private:
  // What the program does with its large blocks. Those from calloc have a record of their own.
  struct Habit {
    // The latest one that was refused huge pages, so that its use can be seen.
    Page probe_first = 0;
    Page probe_end = 0;

    size_t trusted_pages = 0;  // How many more get them before the next probe.
    size_t longest_trusted = 0;
  };

  void OnPackedUse(Page first, Page end, size_t heap_pages);
  void OnLargeBlock(Page first, Page end, Use use, size_t heap_pages);
  void Review(Habit& habit, size_t heap_pages);

  // For each huge page that the range touches.
  void Set(Page first, Page end, bool wanted);
  bool Mark(Page page, bool wanted);

  // The heap's first huge page is not made one until the program proves not to be small.
  bool has_mapped_ = false;
  Page plain_page_ = 0;

  // Places where the advice changes. Each takes one of the process's mappings.
  size_t changes_ = 0;

  Habit plain_habit_;
  Habit zeroed_habit_;
  std::optional<bool> are_default_;
};

// Whether the program has written most of these pages, by the look of a few.
bool SeemsFilled(Page first, Page end);

}  // namespace tally::alloc
