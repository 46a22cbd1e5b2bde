// Short cuts for small blocks while the call observer is all that watches. They do what the front's
// slow paths would, and may always decline.
#pragma once

#include "lib/alloc/observer.h"
#include "lib/alloc/thread_cache.h"

namespace tally::alloc {

// The call observer, unless there are hooks or sampling as well.
inline constinit std::atomic<const Observer*> sole_observer = nullptr;

// For a block of an unsampled span. Its note is null if the span has none yet.
inline Block SmallBlockAt(void* start, size_t size_class) {
  const Span& span = *page_map.At(PageOf(start)).head;
  uint64_t* notes = span.notes.load(std::memory_order_acquire);
  const SizeClass& sizes = kClasses[size_class];
  return {start, sizes.size,
          notes != nullptr ? notes + sizes.IndexAt(span.OffsetOf(start)) : nullptr};
}

inline void* TryAllocateObserved(const Request& request) {
  const Observer* observer = sole_observer.load(std::memory_order_acquire);
  if (observer == nullptr || request.size >= kFastSizeEnd || request.alignment != 1 ||
      request.zeroed) {
    return nullptr;
  }
  ThreadCache& cache = ThreadCache::Current();
  const size_t size_class = kClassByEighths[(request.size + 7) / 8];
  if (cache.Peek(size_class) == nullptr) return nullptr;
  const Block block = SmallBlockAt(cache.Peek(size_class), size_class);
  if (block.note == nullptr || cache.TryPop(size_class) == nullptr) return nullptr;
  observer->allocated(block, {block.start, request.size, request.caller, request.family});
  return block.start;
}

inline bool TryFreeObserved(void* pointer) {
  const Observer* observer = sole_observer.load(std::memory_order_acquire);
  const ClassTable::Entry entry = class_table.Find(pointer);
  if (observer == nullptr || ThreadCache::Current().is_blank() ||
      !kClasses[entry.size_class()].IsBlockStart(entry.OffsetOf(pointer))) {
    return false;
  }
  const Block block = SmallBlockAt(pointer, entry.size_class());
  observer->freeing(block, pointer);
  if (observer->discarding != nullptr) observer->discarding(block, pointer);
  ThreadCache::Current().Free(entry.size_class(), pointer);
  return true;
}

}  // namespace tally::alloc
