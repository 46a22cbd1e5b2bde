#include "lib/alloc/front.h"

#include "lib/alloc/foreign.h"
#include "lib/alloc/misuse.h"
#include "lib/alloc/observer.h"

namespace tally::alloc::front {
namespace {

// A block that outgrows this size will probably grow again, so it is given room to.
constexpr size_t kGrowingSize = 512;

size_t WithRoomToGrow(size_t size, size_t old_size) {
  return size > old_size && old_size >= kGrowingSize ? std::max(size, old_size + old_size / 2)
                                                     : size;
}

void* Move(void* pointer, size_t old_size, void* moved, size_t size, const void* caller) {
  std::memcpy(moved, pointer, std::min(size, old_size));
  if (!TryFree(pointer)) Free(pointer, Family::kMalloc, kUnstatedSize, caller);
  return moved;
}

}  // namespace

void* Allocate(const Request& request) {
  EnsureStarted();
  const bool sampled = TakeSample(request.size);
  void* block = AllocateBlock(request.size, {request.alignment, request.zeroed, sampled});
  ReportAllocation({block, request.size, request.caller}, sampled);
  return block;
}

void Free(void* pointer, Family, size_t, const void* caller) {
  if (pointer == nullptr) return;
  Span* span = SpanOfBlock(pointer);
  if (span == nullptr) [[unlikely]] {
    return HostOrDie(pointer, kInvalidFree).free(pointer);
  }
  if (span->sampled || IsEveryCallWatched()) ReportFree(pointer, caller);
  FreeBlock(*span, pointer);
}

void* Reallocate(void* pointer, size_t size, const void* caller) {
  if (const size_t old_size = ThreadCache::Current().TrySize(pointer)) {
    if (void* moved = TryAllocate(WithRoomToGrow(size, old_size), size)) {
      return Move(pointer, old_size, moved, size, caller);
    }
  }

  Span* span = SpanOfBlock(pointer);
  if (span == nullptr) {
    return HostOrDie(pointer, "Attempt to realloc invalid pointer").realloc(pointer, size);
  }
  const size_t old_size = span->block_size();
  const bool sampled = TakeSample(size);
  const bool exact = sampled || span->sampled || IsEveryCallWatched();  // No slack for observers.
  const bool fits =
      exact ? BlockSizeFor(size, 1) == old_size : size <= old_size && size > old_size / 2;
  if (span->size_class == 0 || sampled == span->sampled) {  // Sampled small blocks live apart.
    const Block before = exact ? FindBlock(pointer) : Block{};
    if (fits || ResizeLargeBlock(*span, size)) {
      if (exact) ReportFree(before, pointer, caller);
      if (span->size_class == 0) span->sampled = sampled;
      ReportAllocation({pointer, size, caller}, sampled);
      return pointer;
    }
  }

  const size_t roomy = exact ? size : WithRoomToGrow(size, old_size);
  void* moved = AllocateBlock(roomy, {.sampled = sampled});
  if (moved == nullptr && roomy != size) moved = AllocateBlock(size);
  if (moved == nullptr) return nullptr;
  Move(pointer, old_size, moved, size, caller);
  ReportAllocation({moved, size, caller}, sampled);
  return moved;
}

size_t UsableSize(const void* pointer) {
  if (const size_t size = ThreadCache::Current().TrySize(pointer)) return size;
  if (const Span* span = SpanOfBlock(pointer)) return span->block_size();
  return HostOrDie(pointer, "Attempt to get the size of invalid pointer")
      .usable_size(const_cast<void*>(pointer));
}

}  // namespace tally::alloc::front
