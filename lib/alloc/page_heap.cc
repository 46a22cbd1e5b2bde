#include "lib/alloc/page_heap.h"

#include <cstring>
#include <mutex>

#include "lib/alloc/page_map.h"
#include "lib/alloc/settings.h"
#include "lib/base/memory.h"
#include "lib/base/memory_reserve.h"
#include "lib/base/pages.h"
#include "lib/base/system.h"

namespace tally::alloc {
namespace {

constexpr size_t kPagesInMegabyte = PagesFor(1 << 20);

// Released at one go; then other threads get a turn at the lock.
constexpr size_t kReleaseStep = 32 * kPagesInMegabyte;

constexpr size_t kLargestGrowthStep = 64 * kPagesInMegabyte;
constexpr size_t kLongCleanSpan = 32 * kPagesInMegabyte;
constexpr size_t kCopiedAtOnce = 4 * kPagesInHugePage;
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
  Span* span = Allocate({kClasses[size_class].pages, Use::kPacked}, SpanState::kSmall, {}).span;
  if (span == nullptr) return nullptr;
  span->size_class = size_class;
  for (Page page = span->first; page < span->end(); ++page) page_map.At(page).head = span;
  return span;
}

PageHeap::Grant PageHeap::AllocateLarge(const Demand& demand) {
  const std::lock_guard guard(lock_);
  return Allocate(demand, SpanState::kLarge, {});
}

Span* PageHeap::AllocateGrowing(size_t pages) {
  if (pages == 1 && one_page_blocks_ >= kMostOnePageBlocks) return nullptr;
  const std::lock_guard guard(lock_);
  return Allocate({pages}, SpanState::kLarge, FindPlace(kGrowthRoom * pages)).span;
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
    if (reach < new_end && !page_map.Has(reach, PageFlag::kOwned) && Grow(new_end - reach, reach)) {
      reach = EndOfFreeRun(old_end, new_end);
    }
    if (reach < new_end) return false;
    const size_t more = new_end - old_end;
    const bool will_fill = more <= kPagesInHugePage ||
                           (more <= 2 * size_t{span->pages} && SeemsFilled(span->first, old_end));
    Take({FreeSpanFrom(old_end), old_end}, more, will_fill ? Use::kPacked : Use::kLarge);
  }
  CountLarge(*span, -1);
  span->pages = pages;
  CountLarge(*span, 1);
  return true;
}

bool PageHeap::ZeroLazily(Page first, Page end) {
  if (settings.never_release || !DiscardPages(first << kPageShift, (end - first) << kPageShift)) {
    return false;
  }
  const std::lock_guard guard(lock_);
  huge_pages_.OnUse(first, end, Use::kZeroed, used_pages());
  return true;
}

void PageHeap::Move(Page from, Page to, size_t pages) {
  const size_t bytes = pages << kPageShift;
  if (MovePages(from << kPageShift, to << kPageShift, bytes)) {
    const std::lock_guard guard(lock_);
    for (const Page first : {from, to}) huge_pages_.Repeat(first, first + pages);
  } else if (pages > kCopiedAtOnce) {
    const size_t half = AlignDown(pages / 2, kPagesInHugePage);
    Move(from, to, half);
    Move(from + half, to + half, pages - half);
  } else {
    std::memcpy(reinterpret_cast<void*>(to << kPageShift),
                reinterpret_cast<void*>(from << kPageShift), bytes);
    DiscardPages(from << kPageShift, bytes);
  }
}

PageHeap::Grant PageHeap::Allocate(const Demand& demand, SpanState state, Place place) {
  const size_t pages = demand.pages;
  if (!WithinLimit(pages)) return {};
  const size_t padded = pages + demand.alignment - 1;
  if (place.span == nullptr) place = FindPlace(padded);
  while (place.span == nullptr) {
    if (!Grow(padded)) return {};
    place = FindPlace(padded);
  }
  place.page = AlignUp(place.page - demand.offset, demand.alignment) + demand.offset;
  while (!place.span->Holds(place.page)) place.span = FreeSpanFrom(place.span->end());

  Grant grant = Take(place, pages, demand.use);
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
PageHeap::Grant PageHeap::Take(Place place, size_t pages, Use use) {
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
    } else {
      huge_pages_.OnUse(from, to, use, used_pages());
    }
    if (to == end) break;
    from = to;
  }
  idle_pages_ = std::min(idle_pages_, dirty_.pages());
  return grant;
}

bool PageHeap::WithinLimit(size_t more_pages) const {
  const size_t megabytes = settings.heap_limit_megabytes;
  return megabytes == 0 || (used_pages() + more_pages - 1) / kPagesInMegabyte < megabytes ||
         memory_reserve::HasAccess();
}

// At `at`, if that is given, and otherwise in the first gap.
bool PageHeap::Grow(size_t pages, Page at) {
  const size_t needed = AlignUp(pages, kPagesInHugePage);
  const size_t step =
      AlignUp(std::min(addresses_.mapped_pages() / 8, kLargestGrowthStep), kPagesInHugePage);
  Page wish = 0;
  const auto map = [&](size_t count) -> uintptr_t {
    if (at != 0 && !addresses_.IsGap(at, count)) return 0;
    pages = count;
    wish = at != 0 ? at : addresses_.FindGap(count);
    return MapHeapPages(wish << kPageShift, count << kPageShift, kHugePageSize);
  };
  uintptr_t start = step > needed ? map(step) : 0;
  if (start == 0) start = map(needed);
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
  unreported_growth += (pages - std::min(pages, addresses_.given_up_pages())) << kPageShift;
  addresses_.OnMapped(wish, first, pages);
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
  if (addresses_.GivesUp(*span, end - first)) Unmap(span);
}

void PageHeap::Release(size_t pages) {
  if (pages == 0 || settings.never_release) return;
  for (size_t released = 1; pages > 0 && released != 0; pages -= std::min(pages, released)) {
    const std::lock_guard guard(lock_);
    released = ReleaseSome(std::min(pages, kReleaseStep));
  }
  const std::lock_guard guard(lock_);
  while (Span* span = clean_.FindFit(kLongCleanSpan)) Unmap(span);
}

void PageHeap::ReleaseIdle() {
  size_t surplus = 0;
  {
    const std::lock_guard guard(lock_);
    // The last few are small gaps between blocks, not worth breaking huge pages up for.
    surplus = idle_pages_ - std::min(idle_pages_, used_pages() / 32);
    idle_pages_ = dirty_.pages();
    huge_pages_.Review(used_pages());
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
  if (!WithinLimit(refused_pages)) return;  // It was we who refused.
  addresses_.OnRefusal(refused_pages);
  for (FreeSpans* spans : {&dirty_, &clean_}) {
    while (Span* span = spans->FindFit(AddressSpace::kFewestUnmappedPages)) Unmap(span);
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
  addresses_.OnUnmapped(from, to - from);
  idle_pages_ = std::min(idle_pages_, dirty_.pages());
}

PageHeap::Totals PageHeap::GetTotals() {
  const std::lock_guard guard(lock_);
  const size_t given_up = addresses_.given_up_pages();
  return {(addresses_.mapped_pages() + given_up) << kPageShift, dirty_.pages() << kPageShift,
          (clean_.pages() + given_up) << kPageShift, large_pages_ << kPageShift};
}

}  // namespace tally::alloc
