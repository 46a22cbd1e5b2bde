#include "lib/alloc/huge_pages.h"

#include <utility>

#include "lib/alloc/page_map.h"
#include "lib/alloc/settings.h"
#include "lib/base/memory.h"

namespace tally::alloc {
namespace {

// Well under the kernel's default limit of 65,530 mappings.
constexpr size_t kMostChanges = 8192;

// From this size a block is often a table, and a wrong guess at its use is costly.
constexpr size_t kTablePages = PagesFor(32 << 20);

// A block that was filled speaks for those of up to so many times its length.
constexpr size_t kReachOfProof = 4;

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
  for (Habit* habit : {&plain_habit_, &zeroed_habit_}) {
    if (habit->probe_first < end && first < habit->probe_end) habit->probe_end = habit->probe_first;
  }
  for (Page page = first; page < end; page += kPagesInHugePage) {
    if (IsOff(page)) Mark(page, true);
  }
}

// Otherwise the kernel would in time fill a partly released huge page up again.
void HugePages::OnDiscarding(Page first, Page end) {
  if (first % kPagesInHugePage != 0) Set(first, first + 1, false);
  if (end % kPagesInHugePage != 0) Set(end - 1, end, false);
}

void HugePages::OnUse(Page first, Page end, Use use, size_t heap_pages) {
  if (use == Use::kPacked) return OnPackedUse(first, end, heap_pages);
  OnLargeBlock(first, end, use, heap_pages);
}

void HugePages::OnPackedUse(Page first, Page end, size_t heap_pages) {
  Set(first, end, true);
  if (plain_page_ == 0 || heap_pages < kSmallProgramPages || !settings.huge_pages) return;
  const uintptr_t start = std::exchange(plain_page_, 0) << kPageShift;
  AdviseHugePages(start, kHugePageSize, true);
  CollapsePages(start, kHugePageSize);
}

void HugePages::OnLargeBlock(Page first, Page end, Use use, size_t heap_pages) {
  // A huge page that is already in use stays as it is.
  first = AlignUp(first, kPagesInHugePage);
  if (first >= end || !settings.huge_pages) return;
  const size_t pages = AlignUp(end - first, kPagesInHugePage);
  const bool is_table = pages >= kTablePages;
  if (is_table && !are_default_) are_default_ = AreHugePagesTheDefault();
  if (is_table && *are_default_) return Set(first, end, true);

  Habit& habit = use == Use::kZeroed ? zeroed_habit_ : plain_habit_;
  Review(habit, heap_pages);
  const bool trusted = habit.trusted_pages != 0 && pages <= habit.longest_trusted &&
                       !(is_table && use == Use::kZeroed);
  Set(first, end, trusted);
  if (trusted) {
    habit.trusted_pages -= is_table ? habit.trusted_pages : std::min(habit.trusted_pages, pages);
  } else {
    habit.probe_first = first;
    habit.probe_end = end;
  }
}

void HugePages::Review(size_t heap_pages) {
  for (Habit* habit : {&plain_habit_, &zeroed_habit_}) Review(*habit, heap_pages);
}

void HugePages::Review(Habit& habit, size_t heap_pages) {
  if (!SeemsFilled(habit.probe_first, habit.probe_end)) return;
  Set(habit.probe_first, habit.probe_end, true);
  const size_t pages = AlignUp(habit.probe_end - habit.probe_first, kPagesInHugePage);
  habit = {.trusted_pages = std::max(2 * heap_pages, 16 * pages),
           .longest_trusted = std::max(habit.longest_trusted, kReachOfProof * pages)};
}

// Buffers are used from the start and stacks from the end, so the middle is what tells.
bool SeemsFilled(Page first, Page end) {
  const size_t pages = std::min(end - first, kProbedPages);
  const Page middle = (first + end - pages) / 2;
  return pages != 0 && IsMostlyResident(middle << kPageShift, pages << kPageShift);
}

void HugePages::Repeat(Page first, Page end) const {
  for (Page page = first; settings.huge_pages && page < end;) {
    const Page run = page;
    while (page < end && IsOff(page) == IsOff(run)) page += kPagesInHugePage;
    AdviseHugePages(run << kPageShift, (page - run) << kPageShift, !IsOff(run));
  }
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
