#include "lib/alloc/huge_pages.h"

#include <utility>

#include "lib/alloc/page_map.h"
#include "lib/alloc/settings.h"
#include "lib/base/memory.h"

namespace tally::alloc {
namespace {

// Well under the kernel's default limit of 65,530 mappings.
constexpr size_t kMostChanges = 8192;

// There are few blocks of this size, and they are the tables that gain most.
constexpr size_t kAlwaysHugePages = PagesFor(32 << 20);

constexpr size_t kSmallProgramPages = PagesFor(6 << 20);
constexpr size_t kProbedPages = 4;

bool IsOff(Page page) { return page_map.Has(page, PageFlag::kHugeOff); }

}  // namespace

void HugePages::OnMapped(Page first, Page end) {
  if (!std::exchange(has_mapped_, true) && end - first == kPagesInHugePage) {
    plain_page_ = first;
  } else if (settings.huge_pages) {
    AdviseHugePages(first << kPageShift, (end - first) << kPageShift, true);
  }
}

void HugePages::OnUnmapping(Page first, Page end) {
  if (first == plain_page_) plain_page_ = 0;
  for (Page page = first; page < end; page += kPagesInHugePage) {
    if (IsOff(page)) Mark(page, true);
  }
}

// Otherwise the kernel would in time fill a partly released huge page up again.
void HugePages::OnDiscarding(Page first, Page end) {
  if (first % kPagesInHugePage != 0) Set(first, first + 1, false);
  if (end % kPagesInHugePage != 0) Set(end - 1, end, false);
}

void HugePages::OnPackedUse(Page first, Page end, size_t heap_pages) {
  Set(first, end, true);
  if (plain_page_ == 0 || heap_pages < kSmallProgramPages || !settings.huge_pages) return;
  const uintptr_t start = std::exchange(plain_page_, 0) << kPageShift;
  AdviseHugePages(start, kHugePageSize, true);
  CollapsePages(start, kHugePageSize);
}

void HugePages::OnLargeBlock(Page first, Page end, size_t heap_pages) {
  // A huge page that is already in use stays as it is.
  first = AlignUp(first, kPagesInHugePage);
  if (first >= end || !settings.huge_pages) return;
  if (end - first >= kAlwaysHugePages) return Set(first, end, true);

  if (trusted_pages_ == 0 && IsProbeFilled()) {
    Set(probe_first_, probe_end_, true);
    trusted_pages_ = std::max(2 * heap_pages, 16 * (end - first));
  }
  const bool trusted = trusted_pages_ != 0;
  trusted_pages_ -= std::min(trusted_pages_, AlignUp(end - first, kPagesInHugePage));
  Set(first, end, trusted);
  probe_first_ = trusted ? 0 : first;
  probe_end_ = trusted ? 0 : end;
}

// Buffers are used from the start and stacks from the end, so the middle is what tells.
bool HugePages::IsProbeFilled() const {
  const size_t pages = std::min(probe_end_ - probe_first_, kProbedPages);
  const Page first = (probe_first_ + probe_end_ - pages) / 2;
  return pages != 0 && IsMostlyResident(first << kPageShift, pages << kPageShift);
}

void HugePages::Set(Page first, Page end, bool wanted) {
  if (!settings.huge_pages) return;
  for (Page page = AlignDown(first, kPagesInHugePage); page < end; page += kPagesInHugePage) {
    const Page run = page;
    while (page < end && IsOff(page) == wanted && page != plain_page_ && Mark(page, wanted)) {
      page += kPagesInHugePage;
    }
    if (page != run) AdviseHugePages(run << kPageShift, (page - run) << kPageShift, wanted);
  }
}

// Flips a huge page's flag. False if that would take too many mappings.
bool HugePages::Mark(Page page, bool wanted) {
  size_t changes = changes_;
  for (const Page neighbour : {page - kPagesInHugePage, page + kPagesInHugePage}) {
    changes += IsOff(neighbour) == wanted ? 1 : -1;
  }
  if (changes > kMostChanges) return false;
  changes_ = changes;
  page_map.Set(page, PageFlag::kHugeOff, !wanted);
  return true;
}

}  // namespace tally::alloc
