#include "lib/base/touched_pages.h"

namespace tally {

std::optional<uint64_t> PageUse::EntryOf(uintptr_t address) {
  const uintptr_t page = address / PageSize();
  if (page - first_page_ >= count_) {
    if (!map_) map_.emplace("/proc/thread-self/pagemap");
    const size_t size = map_->ReadAt(page * sizeof(uint64_t), entries_, sizeof entries_);
    if (size == 0) return std::nullopt;
    first_page_ = page;
    count_ = size / sizeof(uint64_t);
  }
  return entries_[page - first_page_];
}

// mincore would call a page that is swapped out unused.
bool PageUse::IsTouched(uintptr_t address) {
  constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
  return (EntryOf(address).value_or(kPresentOrSwapped) & kPresentOrSwapped) != 0;
}

bool PageUse::IsPrivateCopy(uintptr_t address) {
  constexpr uint64_t kOfFile = uint64_t{1} << 61;
  return IsTouched(address) && (EntryOf(address).value_or(kOfFile) & kOfFile) == 0;
}

size_t PageUse::CountResident(uintptr_t start, size_t pages) {
  constexpr int kPresentBit = 63;
  size_t count = 0;
  for (size_t page = 0; page < pages; ++page) {
    count += EntryOf(start + page * PageSize()).value_or(0) >> kPresentBit;
  }
  return count;
}

}  // namespace tally
