#include "lib/alloc/front.h"

#include "lib/alloc/checks.h"
#include "lib/alloc/foreign.h"
#include "lib/alloc/misuse.h"
#include "lib/alloc/observed_paths.h"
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

void FreeOld(void* pointer, const void* caller) {
  if (!TryFree(pointer)) Free(pointer, Family::kMalloc, kUnstatedSize, caller);
}

// A block that the observers could not keep track of is as good as none.
void* IfObservable(void* block) {
  if (block == nullptr || PrepareToReport(block)) [[likely]] {
    return block;
  }
  FreeBlock(*SpanOfBlock(block), block);
  return nullptr;
}

// Null if there is no memory. `roomy` is what would be welcome, and at least `size`.
void* Relocate(void* pointer, size_t old_size, size_t size, size_t roomy, bool sampled) {
  const size_t kept = std::min(size, old_size);
  void* moved = nullptr;
  if (kept >= kMovedByPagesSize) {
    moved = IfObservable(AllocateSuccessor(pointer, roomy, sampled));
    if (moved != nullptr) return MoveContents(pointer, moved, kept), moved;
  } else if (!sampled && !IsEveryCallWatched() && DeservesOwnPages(size, old_size)) {
    moved = AllocateGrowingBlock(roomy);
  }
  if (moved == nullptr && roomy != size) moved = AllocateBlock(roomy);
  if (moved == nullptr) moved = IfObservable(AllocateBlock(size, {.sampled = sampled}));
  return moved != nullptr ? std::memcpy(moved, pointer, kept) : nullptr;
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
  void* moved = Relocate(pointer, old_size, size, roomy, sampled);
  if (moved == nullptr) return nullptr;
  FreeOld(pointer, caller);
  ReportAllocation({moved, size, caller}, sampled);
  return moved;
}

}  // namespace

void* Allocate(const Request& request) {
  if (void* block = TryAllocateObserved(request)) return block;
  EnsureStarted();
  const bool sampled = TakeSample(request.size);
  void* block =
      IfObservable(AllocateBlock(request.size, {request.alignment, request.zeroed, sampled}));
  ReportAllocation({block, request.size, request.caller, request.family}, sampled);
  return block;
}

void Free(void* pointer, Family, size_t, const void* caller) {
  if (pointer == nullptr || TryFreeObserved(pointer)) return;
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
      std::memcpy(moved, pointer, std::min(size, old_size));
      FreeOld(pointer, caller);
      return moved;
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
