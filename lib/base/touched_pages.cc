#include "lib/base/touched_pages.h"

#include <sys/ioctl.h>

#include <algorithm>

namespace tally {
namespace {

constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;

// Those of PAGEMAP_SCAN in <linux/fs.h>, which has them from Linux 6.7.
struct ScanRequest {
  uint64_t size, flags, start, end, walk_end, regions, region_count, most_pages;
  uint64_t inverted_kinds, required_kinds, any_of_kinds, returned_kinds;
};
struct ScanRegion {
  uint64_t start, end, kinds;
};
constexpr uint64_t kPresentOrSwappedKinds = 1 << 3 | 1 << 4;

}  // namespace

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
  return (EntryOf(address).value_or(kPresentOrSwapped) & kPresentOrSwapped) != 0;
}

uintptr_t PageUse::NextTouched(uintptr_t page, uintptr_t end) {
  for (size_t near = 0; near < std::size(entries_); ++near, page += PageSize()) {
    if (page >= end || IsTouched(page)) return page;
  }
  return page < end ? SearchInKernel(page, AlignUp(end, PageSize())) : page;
}

uintptr_t PageUse::SearchInKernel(uintptr_t page, uintptr_t end) {
  ScanRegion region = {};
  ScanRequest request = {};
  request.size = sizeof request;
  request.start = page;
  request.end = end;
  request.regions = reinterpret_cast<uintptr_t>(&region);
  request.region_count = request.most_pages = 1;
  request.any_of_kinds = kPresentOrSwappedKinds;
  const long found = syscall(SYS_ioctl, map_->descriptor(), _IOWR('f', 16, ScanRequest), &request);
  if (found < 0) return SearchInEntries(page, end);
  return found != 0 ? region.start : end;
}

[[gnu::noinline]] uintptr_t PageUse::SearchInEntries(uintptr_t page, uintptr_t end) const {
  uint64_t entries[1024];
  while (page < end) {
    const size_t bytes = map_->ReadAt(page / PageSize() * sizeof *entries, entries, sizeof entries);
    const std::span read(entries, bytes / sizeof *entries);
    const auto touched =
        std::ranges::find_if(read, [](uint64_t entry) { return (entry & kPresentOrSwapped) != 0; });
    page += (touched - read.begin()) * PageSize();
    if (read.empty() || touched != read.end()) break;
  }
  return page;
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
