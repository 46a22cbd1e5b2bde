#include "lib/alloc/front.h"

#include "lib/alloc/checks.h"
#include "lib/alloc/foreign.h"
#include "lib/alloc/misuse.h"
#include "lib/alloc/observer.h"

namespace tally::alloc::front {
namespace {

// A block that outgrows this size will probably grow again, so it is given room to.
constexpr size_t kGrowingSize = 512;

// One that outgrows this size gets pages of its own, where it need not be copied again.
constexpr size_t kOwnPagesSize = kPageSize / 8;

bool DeservesOwnPages(size_t size, size_t old_size) {
  return size > old_size && size > kOwnPagesSize && old_size >= kGrowingSize;
}

size_t WithRoomToGrow(size_t size, size_t old_size) {
  return size > old_size && old_size >= kGrowingSize ? std::max(size, old_size + old_size / 2)
                                                     : size;
}

// True if a block can stay as it is at the new size without wasting too much.
bool Suits(const Span& span, size_t size) {
  const bool has_own_page = span.size_class == 0 && span.pages == 1;
  return size <= span.block_size() && size > (has_own_page ? kOwnPagesSize : span.block_size() / 2);
}

void* Move(void* pointer, size_t old_size, void* moved, size_t size, const void* caller) {
  std::memcpy(moved, pointer, std::min(size, old_size));
  if (!TryFree(pointer)) Free(pointer, Family::kMalloc, kUnstatedSize, caller);
  return moved;
}

[[gnu::noinline]] void* ReallocateSlow(Span& span, void* pointer, size_t size, const void* caller) {
  const size_t old_size = span.block_size();
  const bool is_large = span.size_class == 0;
  const bool sampled = TakeSample(size);
  const bool exact = sampled || span.sampled || IsEveryCallWatched();  // No slack for observers.
  if (is_large || sampled == span.sampled) {  // Sampled small blocks live apart.
    const Block before = exact ? FindBlock(pointer) : Block{};
    const bool fits = exact ? BlockSizeFor(size, 1) == old_size : Suits(span, size);
    if (fits || ResizeLargeBlock(span, size)) {
      if (exact) ReportFree(before, pointer, caller);
      if (is_large) span.sampled = sampled;
      ReportAllocation({pointer, size, caller}, sampled);
      return pointer;
    }
  }

  const size_t roomy = exact ? size : WithRoomToGrow(size, old_size);
  void* moved = !exact && DeservesOwnPages(size, old_size) ? AllocateGrowingBlock(roomy) : nullptr;
  if (moved == nullptr) moved = AllocateBlock(roomy, {.sampled = sampled});
  if (moved == nullptr && roomy != size) moved = AllocateBlock(size);
  if (moved == nullptr) return nullptr;
  Move(pointer, old_size, moved, size, caller);
  ReportAllocation({moved, size, caller}, sampled);
  return moved;
}

}  // namespace

void* Allocate(const Request& request) {
  if (request.size >= kFastSizeEnd && request.alignment == 1 && !request.zeroed) {
    if (void* block = ThreadCache::Current().TryAllocateBulky(request.size)) return block;
  }
  EnsureStarted();
  const bool sampled = TakeSample(request.size);
  void* block = AllocateBlock(request.size, {request.alignment, request.zeroed, sampled});
  ReportAllocation({block, request.size, request.caller, request.family}, sampled);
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
  const ThreadCache& cache = ThreadCache::Current();
  if (const size_t old_size = cache.TrySize(pointer);
      old_size != 0 && !DeservesOwnPages(size, old_size)) {
    if (void* moved = TryAllocate(WithRoomToGrow(size, old_size), size)) {
      return Move(pointer, old_size, moved, size, caller);
    }
  }
  Span* span = SpanOfBlock(pointer);
  if (span == nullptr) {
    return HostOrDie(pointer, "Attempt to realloc invalid pointer").realloc(pointer, size);
  }
  if (cache.is_unwatched() && !span->sampled && Suits(*span, size)) return pointer;
  return ReallocateSlow(*span, pointer, size, caller);
}

size_t UsableSize(const void* pointer) {
  if (const size_t size = ThreadCache::Current().TrySize(pointer)) return size;
  if (const Span* span = SpanOfBlock(pointer)) return span->block_size();
  return HostOrDie(pointer, "Attempt to get the size of invalid pointer")
      .usable_size(const_cast<void*>(pointer));
}

void CheckBlock(const void*, Family) {}
void CheckAllBlocks(void (*)(size_t, void*), void*) {}

}  // namespace tally::alloc::front
