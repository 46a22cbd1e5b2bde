#include "lib/alloc/page_heap.h"

#include <mutex>

#include "lib/alloc/page_map.h"
#include "lib/alloc/settings.h"
#include "lib/base/memory.h"
#include "lib/base/pages.h"
#include "lib/base/system.h"

namespace tally::alloc {
namespace {

constexpr size_t kPagesInMegabyte = PagesFor(1 << 20);

// Released at one go; then other threads get a turn at the lock.
constexpr size_t kReleaseStep = 32 * kPagesInMegabyte;

constexpr size_t kLargestGrowthStep = 64 * kPagesInMegabyte;
constexpr size_t kFewestUnmappedPages = 2 * kPagesInHugePage;
constexpr int kDirtySpansTried = 8;

// A growing block may fill only an eighth of its one page, so there can be few of those.
constexpr size_t kMostOnePageBlocks = 32;
constexpr size_t kGrowthRoom = 8;

Span* FreeSpanFrom(Page first) {
  if (!page_map.Covers(first)) return nullptr;
  Span& span = page_map.At(first);
  return span.is_free() ? &span : nullptr;
}

Span* FreeSpanUpTo(Page end) {
  if (!page_map.Covers(end - 1)) return nullptr;
  Span* span = page_map.At(end - 1).head;
  return span != nullptr && span->is_free() && span->end() == end ? span : nullptr;
}

// Where the free pages from `page` on end. Looks no further than `enough`.
Page EndOfFreeRun(Page page, Page enough) {
  while (page < enough) {
    const Span* span = FreeSpanFrom(page);
    if (span == nullptr) break;
    page = span->end();
  }
  return page;
}

Span* Describe(Page first, Page end, SpanState state) {
  Span& span = page_map.At(first);
  span.first = first;
  span.pages = end - first;
  std::atomic_thread_fence(std::memory_order_release);  // For PageMap::FindInUse.
  span.state = state;
  return &span;
}

}  // namespace

Span* PageHeap::AllocateSmall(size_t size_class) {
  const std::lock_guard guard(lock_);
  Span* span = Allocate(kClasses[size_class].pages, 1, SpanState::kSmall, {}).span;
  if (span == nullptr) return nullptr;
  span->size_class = size_class;
  for (Page page = span->first; page < span->end(); ++page) page_map.At(page).head = span;
  return span;
}

PageHeap::Grant PageHeap::AllocateLarge(size_t pages, size_t alignment_pages) {
  const std::lock_guard guard(lock_);
  return Allocate(pages, alignment_pages, SpanState::kLarge, {});
}

Span* PageHeap::AllocateGrowing(size_t pages) {
  if (pages == 1 && one_page_blocks_ >= kMostOnePageBlocks) return nullptr;
  const std::lock_guard guard(lock_);
  return Allocate(pages, 1, SpanState::kLarge, FindPlace(kGrowthRoom * pages)).span;
}

// `sign` is 1 for a new large span, and -1 for one that is about to go or change.
void PageHeap::CountLarge(const Span& span, int sign) {
  page_map.MarkLarge(span, sign > 0);
  large_pages_ += sign * size_t{span.pages};
  if (span.pages == 1) one_page_blocks_ += sign;
}

void PageHeap::Free(Span* span) {
  const std::lock_guard guard(lock_);
  if (span->state == SpanState::kLarge) CountLarge(*span, -1);
  span->state = SpanState::kNone;
  GiveBack(span->first, span->end());
}

bool PageHeap::Resize(Span* span, size_t pages) {
  const std::lock_guard guard(lock_);
  const Page old_end = span->end();
  const Page new_end = span->first + pages;
  if (new_end < old_end) {
    GiveBack(new_end, old_end);
  } else if (new_end > old_end) {
    if (!WithinLimit(new_end - old_end)) return false;
    Page reach = EndOfFreeRun(old_end, new_end);
    if (reach < new_end && reach << kPageShift == next_address_ && Grow(new_end - reach)) {
      reach = EndOfFreeRun(old_end, new_end);
    }
    if (reach < new_end) return false;
    Take({FreeSpanFrom(old_end), old_end}, new_end - old_end, true);
  }
  CountLarge(*span, -1);
  span->pages = pages;
  CountLarge(*span, 1);
  return true;
}

PageHeap::Grant PageHeap::Allocate(size_t pages, size_t alignment_pages, SpanState state,
                                   Place place) {
  if (!WithinLimit(pages)) return {};
  const size_t padded = pages + alignment_pages - 1;
  if (place.span == nullptr) place = FindPlace(padded);
  while (place.span == nullptr) {
    if (!Grow(padded)) return {};
    place = FindPlace(padded);
  }
  place.page = AlignUp(place.page, alignment_pages);
  while (!place.span->Holds(place.page)) place.span = FreeSpanFrom(place.span->end());

  Grant grant = Take(place, pages, state == SpanState::kSmall);
  grant.span = Describe(place.page, place.page + pages, state);
  if (state == SpanState::kLarge) {
    grant.span->size_class = 0;
    CountLarge(*grant.span, 1);
  }
  if (!WithinLimit(dirty_.pages())) ReleaseSome(pages);
  return grant;
}

// Resident pages come first: they cost no faults and do not add to the footprint.
PageHeap::Place PageHeap::FindPlace(size_t pages) const {
  if (Span* span = dirty_.FindFit(pages)) return {span, span->first};
  if (const Place place = FindAroundDirty(pages); place.span != nullptr) return place;
  if (Span* span = clean_.FindFit(pages)) return {span, span->first};
  return {};
}

PageHeap::Place PageHeap::FindAroundDirty(size_t pages) const {
  Span* dirty = dirty_.Longest();
  for (int tries = 0; dirty != nullptr && tries < kDirtySpansTried; ++tries) {
    const Page enough = dirty->first + pages;
    const Page first = std::min(EndOfFreeRun(dirty->end(), enough), enough) - pages;
    Span* span = dirty;
    while (span != nullptr && !span->Holds(first)) span = FreeSpanUpTo(span->first);
    if (span != nullptr) return {span, first};
    dirty = dirty_.Shorter(dirty);
  }
  return {};
}

// Cuts the pages out of the free spans that hold them.
PageHeap::Grant PageHeap::Take(Place place, size_t pages, bool packed) {
  Grant grant;
  const Page end = place.page + pages;
  for (auto [span, from] = place;; span = FreeSpanFrom(from)) {
    const SpanState state = span->state;
    const Page span_end = span->end();
    const Page to = std::min(span_end, end);
    Remove(span);
    if (span->first < from) Insert(span->first, from, state);
    if (to < span_end) Insert(to, span_end, state);
    if (state == SpanState::kDirty) {
      if (grant.dirty_end == 0) grant.dirty_first = from;
      grant.dirty_end = to;
    } else if (packed) {
      huge_pages_.OnPackedUse(from, to, used_pages());
    } else {
      huge_pages_.OnLargeBlock(from, to, used_pages());
    }
    if (to == end) break;
    from = to;
  }
  idle_pages_ = std::min(idle_pages_, dirty_.pages());
  return grant;
}

bool PageHeap::WithinLimit(size_t more_pages) const {
  const size_t megabytes = settings.heap_limit_megabytes;
  return megabytes == 0 || (used_pages() + more_pages - 1) / kPagesInMegabyte < megabytes;
}

// The heap grows upwards in one piece where it can, so that spans merge and realloc can extend.
bool PageHeap::Grow(size_t pages) {
  if (next_address_ == 0) next_address_ = RoomyAddress();
  const size_t needed = AlignUp(pages, kPagesInHugePage);
  pages = AlignUp(std::min(mapped_pages_ / 8, kLargestGrowthStep), kPagesInHugePage);
  uintptr_t start = 0;
  if (pages > needed) start = MapHeapPages(next_address_, pages << kPageShift, kHugePageSize);
  if (start == 0) {
    pages = needed;
    start = MapHeapPages(next_address_, pages << kPageShift, kHugePageSize);
  }
  if (start == 0) return false;
  const Page first = start >> kPageShift;
  const size_t bytes = pages << kPageShift;
  if (!page_map.Cover(first, pages)) {
    UnmapPages(reinterpret_cast<void*>(start), bytes);
    return false;
  }

  huge_pages_.OnMapped(first, first + pages);
  for (Page page = first; page < first + pages; ++page) {
    page_map.Set(page, PageFlag::kOwned, true);
  }
  next_address_ = start + bytes;
  mapped_pages_ += pages;
  unreported_growth += bytes;
  InsertMerged(first, first + pages, SpanState::kClean);
  return true;
}

void PageHeap::Insert(Page first, Page end, SpanState state) {
  Span* span = Describe(first, end, state);
  page_map.At(end - 1).head = span;
  SpansIn(state).Insert(span);
}

Span* PageHeap::InsertMerged(Page first, Page end, SpanState state) {
  if (Span* before = FreeSpanUpTo(first); before != nullptr && before->state == state) {
    first = before->first;
    Remove(before);
  }
  if (Span* after = FreeSpanFrom(end); after != nullptr && after->state == state) {
    end = after->end();
    Remove(after);
  }
  Insert(first, end, state);
  return &page_map.At(first);
}

void PageHeap::Remove(Span* span) {
  SpansIn(span->state).Remove(span);
  span->state = SpanState::kNone;
}

void PageHeap::GiveBack(Page first, Page end) {
  const bool clean = settings.release_at_once && Discard(first, end);
  Span* span = InsertMerged(first, end, clean ? SpanState::kClean : SpanState::kDirty);
  if (tight_pages_ != 0 && mapped_pages_ > tight_pages_ && span->pages >= kFewestUnmappedPages) {
    Unmap(span);
  }
}

void PageHeap::Release(size_t pages) {
  while (pages > 0) {
    const std::lock_guard guard(lock_);
    const size_t released = ReleaseSome(std::min(pages, kReleaseStep));
    if (released == 0) return;
    pages -= std::min(pages, released);
  }
}

void PageHeap::ReleaseIdle() {
  size_t surplus = 0;
  {
    const std::lock_guard guard(lock_);
    // The last few are small gaps between blocks, not worth breaking huge pages up for.
    surplus = idle_pages_ - std::min(idle_pages_, used_pages() / 32);
    idle_pages_ = dirty_.pages();
  }
  Release(surplus);
}

// Takes from the end of the longest span, since allocation takes from the start of the shortest.
size_t PageHeap::ReleaseSome(size_t pages) {
  Span* span = dirty_.Longest();
  if (span == nullptr) return 0;
  const Page first = span->first;
  const Page end = span->end();
  const Page cut = std::max(first, AlignDown(end - std::min(pages, end), kPagesInHugePage));
  if (!Discard(cut, end)) return 0;
  Remove(span);
  if (first < cut) Insert(first, cut, SpanState::kDirty);
  InsertMerged(cut, end, SpanState::kClean);
  idle_pages_ -= std::min(idle_pages_, end - cut);
  return end - cut;
}

bool PageHeap::Discard(Page first, Page end) {
  if (settings.never_release) return false;
  huge_pages_.OnDiscarding(first, end);
  return DiscardPages(first << kPageShift, (end - first) << kPageShift);
}

void PageHeap::UnmapFree(size_t refused_pages) {
  Release(SIZE_MAX);
  const std::lock_guard guard(lock_);
  // An absurd request says nothing about the limit, nor does one that only our own limit forbids.
  if (!WithinLimit(refused_pages)) return;
  if (refused_pages <= mapped_pages_) tight_pages_ = mapped_pages_ / 2;
  for (FreeSpans* spans : {&dirty_, &clean_}) {
    while (Span* span = spans->FindFit(kFewestUnmappedPages)) Unmap(span);
  }
}

// Only whole huge pages go, so that one never holds both our memory and somebody else's.
void PageHeap::Unmap(Span* span) {
  const KeepErrno keep_errno;
  const SpanState state = span->state;
  const Page first = span->first;
  const Page end = span->end();
  const Page from = AlignUp(first, kPagesInHugePage);
  const Page to = AlignDown(end, kPagesInHugePage);
  Remove(span);
  if (first < from) Insert(first, from, state);
  if (to < end) Insert(to, end, state);
  huge_pages_.OnUnmapping(from, to);
  for (Page page = from; page < to; ++page) page_map.Set(page, PageFlag::kOwned, false);
  UnmapPages(reinterpret_cast<void*>(from << kPageShift), (to - from) << kPageShift);
  mapped_pages_ -= to - from;
  idle_pages_ = std::min(idle_pages_, dirty_.pages());
  next_address_ = std::min(next_address_, from << kPageShift);  // New addresses need new leaves.
}

PageHeap::Totals PageHeap::GetTotals() {
  const std::lock_guard guard(lock_);
  return {mapped_pages_ << kPageShift, dirty_.pages() << kPageShift, clean_.pages() << kPageShift,
          large_pages_ << kPageShift};
}

}  // namespace tally::alloc
