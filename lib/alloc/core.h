// The allocator proper. Nothing here tells an observer or a hook, sets errno or throws: that is
// for a front (front.h) and the entry points. Thread-safe.
#pragma once

#include <atomic>
#include <cstddef>

#include "lib/alloc/page_map.h"

namespace tally::alloc {

inline constinit std::atomic<bool> has_started = false;

// Reads the settings, installs the fork handlers and calls StartHeapTools, once. Allocation works
// without it, so it does nothing until libc has set the environment up.
void Start();
inline void EnsureStarted() {
  if (!has_started.load(std::memory_order_acquire)) [[unlikely]] {
    Start();
  }
}

struct BlockOptions {
  size_t alignment = 1;  // A power of two. Blocks are aligned to 16, or 8 if that is their size.
  bool zeroed = false;
  bool sampled = false;  // It has a sample note, and freeing it never takes the fast path.
};

// Null if there is no memory.
void* AllocateBlock(size_t size, BlockOptions options = {});

// A large block, even for a small size, that ResizeLargeBlock can probably extend. Null if there is
// no memory to spare for that.
void* AllocateGrowingBlock(size_t size);

// From this size, contents go to a new block by their pages and not byte by byte.
inline constexpr size_t kMovedByPagesSize = size_t{32} << 20;

// A large block that lies in its huge page as `old` does, for MoveContents.
void* AllocateSuccessor(const void* old, size_t size, bool sampled);

// Gives a successor the first bytes of the old block, which is then fit only to be freed.
void MoveContents(void* old, void* successor, size_t size);

// The usable size that AllocateBlock would give, or 0 if no block can be that large.
size_t BlockSizeFor(size_t size, size_t alignment);

// The span of the block that starts at `pointer`, or null if none does.
inline Span* SpanOfBlock(const void* pointer) {
  Span* span = page_map.FindInUse(PageOf(pointer));
  if (span == nullptr) return nullptr;
  const uintptr_t offset = span->OffsetOf(pointer);
  const bool is_start =
      span->size_class != 0 ? kClasses[span->size_class].IsBlockStart(offset) : offset == 0;
  return is_start ? span : nullptr;
}

void FreeBlock(Span& span, void* block);

// Makes a large block hold `size` bytes without moving it, if that can be done.
bool ResizeLargeBlock(Span& span, size_t size);

// True for any address in the heap, whether in a block or not.
bool IsInHeap(const void* pointer);

// Gives about this much free memory back to the system.
void ReleaseMemory(size_t bytes);

// After the system has refused so many bytes: gives up all addresses that are not in use.
void MakeRoom(size_t refused_bytes);

// Stops every other thread at its next slow path; fast paths, which touch only the thread's own
// cache, go on. The holder can still allocate and free. Calls nest.
void LockAllocator();
void UnlockAllocator();

}  // namespace tally::alloc
