#include "lib/alloc/page_map.h"

#include "lib/alloc/metadata.h"
#include "lib/base/memory.h"

namespace tally::alloc {

bool PageMap::Cover(Page first, size_t pages) {
  for (size_t index = first / kLeafPages; index <= (first + pages - 1) / kLeafPages; ++index) {
    if (index >= kLeafCount) return false;
    if (leaves_[index] != nullptr) continue;
    leaves_[index] = static_cast<Leaf*>(metadata::AllocateForever(sizeof(Leaf)));
    if (leaves_[index] == nullptr) return false;
  }
  covered_first_ = covered_end_ == 0 ? first : std::min(covered_first_, first);
  covered_end_ = std::max(covered_end_, first + pages);
  return true;
}

Span* PageMap::FindLarge(Page page) const {
  if (!Has(page, PageFlag::kOwned)) return nullptr;
  for (Page last = page; Covers(last) && page - last < longest_large_;
       last = AlignDown(last, 64) - 1) {
    const uint64_t starts = WordOf(last, PageFlag::kLargeStart) << (63 - last % 64);
    if (starts == 0) continue;
    Span& span = At(last - std::countl_zero(starts));
    return span.Holds(page) ? &span : nullptr;
  }
  return nullptr;
}

Span* PageMap::NextSpan(Page page) const {
  for (page = std::max(page, covered_first_); page < covered_end_;) {
    if (!Covers(page)) {
      page = AlignUp(page + 1, kLeafPages);
    } else if (const uint64_t owned = WordOf(page, PageFlag::kOwned) >> page % 64; owned == 0) {
      page = AlignUp(page + 1, 64);
    } else {
      return &At(page + std::countr_zero(owned));
    }
  }
  return nullptr;
}

}  // namespace tally::alloc
