#pragma once

#include <cstddef>
#include <cstdint>

namespace tally {

// Addresses from `start` up to `end`.
struct Range {
  uintptr_t start = 0;
  uintptr_t end = 0;

  static Range Of(const void* start, size_t bytes) {
    return {reinterpret_cast<uintptr_t>(start), reinterpret_cast<uintptr_t>(start) + bytes};
  }
  bool Contains(uintptr_t address) const { return address >= start && address < end; }
  size_t size() const { return end - start; }
};

}  // namespace tally
