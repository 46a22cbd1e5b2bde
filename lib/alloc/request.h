// What the entry points tell a front about a call.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tally::alloc {

// A block has to be freed by the family of functions that made it.
enum class Family : uint8_t { kMalloc, kNew, kNewArray };

struct Request {
  size_t size;
  size_t alignment;  // A power of two; 1 if the caller named none.
  const void* caller;
  Family family = Family::kMalloc;
  bool zeroed = false;
};

// For a free that does not state the block's size.
inline constexpr size_t kUnstatedSize = SIZE_MAX;

}  // namespace tally::alloc
