// Blocks of the process's own malloc, which reach us when this library came in by dlopen.
#pragma once

#include <cstddef>
#include <string_view>

namespace tally::alloc {

struct HostAllocator {
  void (*free)(void*);
  void* (*realloc)(void*, size_t);
  size_t (*usable_size)(void*);
};

// The allocator that must have made `pointer`, which is not the start of one of our blocks.
// If there is none, reports the `attempt` and aborts.
HostAllocator HostOrDie(const void* pointer, std::string_view attempt);

// Whether a sanitizer or Valgrind serves the program's calls of malloc. It may allocate.
bool HasCheckerTakenMalloc();

}  // namespace tally::alloc
