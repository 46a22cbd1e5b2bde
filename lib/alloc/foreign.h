// Blocks of another malloc, which reach us when this library came in by dlopen, or a plugin did
// with RTLD_DEEPBIND.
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

// Makes that the allocator whose malloc ours hides.
void AcceptBlocksOfNextMalloc();

// Whether the program's calls of malloc come to us. It allocates.
bool IsProcessMalloc();

// Whether a sanitizer or Valgrind serves the program's calls of malloc. It may allocate.
bool HasCheckerTakenMalloc();

}  // namespace tally::alloc
