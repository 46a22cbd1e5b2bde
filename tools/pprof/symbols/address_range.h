// Ranges of addresses, and sorted lists of what has one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tally::pprof {

// From `begin` up to, but without, `end`.
struct AddressRange {
  uint64_t begin = 0;
  uint64_t end = 0;
  bool Holds(uint64_t address) const { return address >= begin && address < end; }
};

// For items with a member `range`. Of those that begin at one address, the first stays: where a
// linker points a discarded copy of a function at the copy that it kept, that is the real one.
template <typename Item>
void SortByRange(std::vector<Item>& items) {
  std::stable_sort(items.begin(), items.end(),
                   [](const Item& a, const Item& b) { return a.range.begin < b.range.begin; });
  const auto same_start = [](const Item& a, const Item& b) {
    return a.range.begin == b.range.begin;
  };
  items.erase(std::unique(items.begin(), items.end(), same_start), items.end());
}

template <typename Item>
const Item* FindByRange(const std::vector<Item>& sorted, uint64_t address) {
  const auto after = std::partition_point(
      sorted.begin(), sorted.end(), [&](const Item& item) { return item.range.begin <= address; });
  return after != sorted.begin() && after[-1].range.Holds(address) ? &after[-1] : nullptr;
}

}  // namespace tally::pprof
