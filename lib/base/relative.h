#pragma once

#include <cstdint>

namespace tally {

// An address, as its distance from where it is stored.
struct [[gnu::packed]] Relative {
  uintptr_t get() const { return reinterpret_cast<uintptr_t>(this) + offset; }
  int32_t offset;
};

}  // namespace tally
