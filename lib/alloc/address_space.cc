#include "lib/alloc/address_space.h"

#include "lib/alloc/page_map.h"
#include "lib/alloc/settings.h"
#include "lib/base/system.h"

namespace tally::alloc {
namespace {

constexpr size_t kLongestEverKept = PagesFor(512 << 20);

// Of a limit on addresses, the heap keeps at most this part for later.
constexpr size_t kSharesOfLimit = 8;

}  // namespace

Page AddressSpace::EndOfOwned(Page first, size_t pages) const {
  for (Page page = first; page < std::min(first + pages, highest_end_); page += kPagesInHugePage) {
    if (page_map.Has(page, PageFlag::kOwned)) return page + kPagesInHugePage;
  }
  return 0;
}

// The heap stays in one piece where it can, so that spans merge and realloc can extend.
Page AddressSpace::FindGap(size_t pages) {
  if (lowest_gap_ == 0) lowest_gap_ = RoomyAddress() >> kPageShift;
  while (const Page end = EndOfOwned(lowest_gap_, 1)) lowest_gap_ = end;
  Page first = lowest_gap_;
  while (const Page end = EndOfOwned(first, pages)) first = end;
  return first;
}

void AddressSpace::OnMapped(Page wish, Page first, size_t pages) {
  mapped_pages_ += pages;
  most_pages_ = std::max(most_pages_, mapped_pages_);
  highest_end_ = std::max(highest_end_, first + pages);
  if (first != wish) lowest_gap_ = first + pages;

  mapped_since_ += pages;
  if (2 * mapped_since_ >= last_given_up_) {
    longest_kept_ = std::clamp(2 * last_given_up_, longest_kept_, kLongestEverKept);
  }
  const KeepErrno keep_errno;
  pages_under_limit_ =
      std::min(SoftLimit(RLIMIT_AS), SoftLimit(RLIMIT_DATA)) / kPageSize / kSharesOfLimit;
}

void AddressSpace::OnUnmapped(Page first, size_t pages) {
  mapped_pages_ -= pages;
  lowest_gap_ = std::min(lowest_gap_, first);  // New addresses need new leaves in the page map.
}

// An absurd request says nothing about the limit.
void AddressSpace::OnRefusal(size_t pages) {
  if (pages <= mapped_pages_) pages_after_refusal_ = mapped_pages_ / 2;
}

bool AddressSpace::GivesUp(const Span& span, size_t freed_pages) {
  if (span.pages < kFewestUnmappedPages) return false;
  if (mapped_pages_ > pages_after_refusal_) return true;
  if (settings.never_release || settings.release_rate == 0) return false;
  if (mapped_pages_ > pages_under_limit_) return true;
  if (freed_pages < longest_kept_) return false;
  last_given_up_ = freed_pages <= kLongestEverKept ? freed_pages : 0;
  mapped_since_ = 0;
  return true;
}

}  // namespace tally::alloc
