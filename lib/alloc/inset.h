#pragma once

#include <cstddef>

namespace tally::alloc {

// A front that hands out only part of a block puts this at the block's start, for the observers.
struct Inset {
  size_t offset;  // Not 0.
  size_t size;
};

}  // namespace tally::alloc
