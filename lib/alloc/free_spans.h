#pragma once

#include "lib/alloc/span.h"

namespace tally::alloc {

// Free spans, filed by length: a list for each length up to 15 pages, then eight for each doubling.
// Each list has its newest span first.
class FreeSpans {
 public:
  size_t pages() const { return pages_; }

  void Insert(Span* span) {
    const size_t list = ListFor(span->pages);
    lists_[list].PushFront(span);
    filled_[list / 64] |= uint64_t{1} << list % 64;
    pages_ += span->pages;
  }

  void Remove(Span* span) {
    const size_t list = ListFor(span->pages);
    lists_[list].Remove(span);
    if (lists_[list].front() == nullptr) filled_[list / 64] &= ~(uint64_t{1} << list % 64);
    pages_ -= span->pages;
  }

  // About the shortest span that has this many pages, or null.
  Span* FindFit(size_t pages) const {
    const size_t list = ListFor(pages);
    int tries = kTriesInOwnList;
    for (Span* span = lists_[list].front(); span != nullptr && tries-- > 0; span = span->next) {
      if (span->pages >= pages) return span;
    }
    uint64_t wanted = ~uint64_t{1} << list % 64;
    for (size_t word = list / 64; word < kWords; ++word, wanted = ~uint64_t{0}) {
      if (const uint64_t longer = filled_[word] & wanted; longer != 0) {
        return lists_[word * 64 + std::countr_zero(longer)].front();
      }
    }
    return nullptr;
  }

  // Goes through the spans from about the longest and oldest down. Null follows the last.
  Span* Longest() const { return LastBelow(kWords * 64); }
  Span* Shorter(const Span* span) const {
    return span->previous != nullptr ? span->previous : LastBelow(ListFor(span->pages));
  }

 private:
  static constexpr size_t kWords = 4;
  static constexpr int kTriesInOwnList = 16;

  static size_t ListFor(size_t pages) {
    const int shift = std::bit_width(pages | 8) - 4;
    return 8 * shift + (pages >> shift);
  }

  Span* LastBelow(size_t end) const {
    for (; end > 0; end = (end - 1) / 64 * 64) {
      const uint64_t lower = filled_[(end - 1) / 64] << (63 - (end - 1) % 64);
      if (lower != 0) return lists_[end - 1 - std::countl_zero(lower)].back();
    }
    return nullptr;
  }

  Relaxed<size_t> pages_;
  uint64_t filled_[kWords] = {};
  SpanList lists_[kWords * 64];
};

}  // namespace tally::alloc
