#include "lib/debug/front.h"

#include <unistd.h>

#include <cstring>
#include <mutex>
#include <utility>

#include "lib/alloc/checks.h"
#include "lib/alloc/metadata.h"
#include "lib/alloc/observer.h"
#include "lib/base/environment.h"
#include "lib/debug/guarded_block.h"

namespace tally::alloc::front {
namespace {

using debug::GuardedBlock;

constexpr size_t kDefaultQueueBytes = 10 << 20;

constinit std::atomic<bool> has_settings = false;
constinit Relaxed<bool> fences = false;
constinit Relaxed<bool> reclaims = true;
constinit Relaxed<size_t> most_queued_bytes = kDefaultQueueBytes;

// Freed blocks wait here before they are reused. Under the allocator's innermost lock, which is
// already seen to across fork.
constinit GuardedBlock* oldest = nullptr;
constinit GuardedBlock* newest = nullptr;
constinit size_t queued_bytes = 0;

void ReadSettings() {
  if (environ == nullptr || has_settings.exchange(true) || IsPrivileged()) return;
  fences = GetBoolean("TCMALLOC_PAGE_FENCE", false);
  reclaims = GetBoolean("TCMALLOC_RECLAIM_MEMORY", true);
  most_queued_bytes = GetAtLeast("TCMALLOC_MAX_FREE_QUEUE_SIZE", 0, kDefaultQueueBytes);
}

void Enqueue(GuardedBlock& block) {
  const std::lock_guard guard(metadata::Lock());
  if (oldest == nullptr) {
    oldest = &block;
  } else {
    newest->set_next(&block);
  }
  newest = &block;
  queued_bytes += block.footprint();
}

// Null if the queue holds no more than so many bytes.
GuardedBlock* DequeueBeyond(size_t bytes) {
  const std::lock_guard guard(metadata::Lock());
  if (oldest == nullptr || queued_bytes <= bytes) return nullptr;
  oldest->CheckHeader();
  queued_bytes -= oldest->footprint();
  return std::exchange(oldest, oldest->next());
}

void ShortenQueueTo(size_t bytes) {
  while (GuardedBlock* block = DequeueBeyond(bytes)) {
    block->CheckUntouched();
    if (reclaims) block->Release();
  }
}

// Other threads may be adding to the queue, so this checks what it holds now and leaves it be.
[[gnu::destructor]] void CheckQueue() {
  const std::lock_guard guard(metadata::Lock());
  for (const GuardedBlock* block = oldest; block != nullptr; block = block->next()) {
    block->CheckHeader();
    block->CheckUntouched();
  }
}

GuardedBlock* Make(const Request& request, bool sampled) {
  if (GuardedBlock* block = GuardedBlock::Make(request, fences, sampled)) return block;
  ShortenQueueTo(0);
  return GuardedBlock::Make(request, fences, sampled);
}

}  // namespace

void* Allocate(const Request& request) {
  if (!has_settings.load(std::memory_order_relaxed)) ReadSettings();
  EnsureStarted();
  const bool sampled = TakeSample(request.size);
  const GuardedBlock* block = Make(request, sampled);
  void* pointer = block != nullptr ? block->contents() : nullptr;
  ReportAllocation({pointer, request.size, request.caller, request.family}, sampled);
  return pointer;
}

void Free(void* pointer, Family family, size_t stated_size, const void* caller) {
  if (pointer == nullptr) return;
  GuardedBlock& block = GuardedBlock::Of(pointer);
  block.CheckReleaseBy(family, stated_size);
  ReportFree(pointer, caller);
  block.MarkFreed();
  Enqueue(block);
  ShortenQueueTo(most_queued_bytes);
}

// It always moves, so that a pointer to the old block is found out.
void* Reallocate(void* pointer, size_t size, const void* caller) {
  const GuardedBlock& old = GuardedBlock::Of(pointer);
  old.CheckReleaseBy(Family::kMalloc, kUnstatedSize);
  const bool sampled = TakeSample(size);
  const GuardedBlock* block = Make({size, 1, caller}, sampled);
  if (block == nullptr) return nullptr;
  std::memcpy(block->contents(), pointer, std::min(size, old.size()));
  Free(pointer, Family::kMalloc, kUnstatedSize, caller);
  ReportAllocation({block->contents(), size, caller}, sampled);
  return block->contents();
}

size_t UsableSize(const void* pointer) { return GuardedBlock::Of(pointer).size(); }

void CheckBlock(const void* pointer, Family family) {
  GuardedBlock::Of(pointer).CheckReleaseBy(family, kUnstatedSize);
}

void CheckAllBlocks(void (*visit)(size_t, void*), void* context) {
  CheckQueue();
  LockAllocator();
  for (Span* span = page_map.NextSpan(0); span != nullptr; span = page_map.NextSpan(span->end())) {
    for (size_t index = 0; !span->is_free() && index < span->block_count(); ++index) {
      const auto* block =
          reinterpret_cast<const GuardedBlock*>(span->address() + index * span->block_size());
      if (!block->IsInUse()) continue;
      block->CheckGuards();
      visit(block->size(), context);
    }
  }
  UnlockAllocator();
}

}  // namespace tally::alloc::front
