#include "lib/alloc/core.h"

#include <cstring>

#include "lib/alloc/central.h"
#include "lib/alloc/notes.h"
#include "lib/alloc/page_heap.h"
#include "lib/alloc/settings.h"
#include "lib/alloc/thread_cache.h"
#include "lib/base/memory.h"
#include "lib/base/system.h"

namespace tally::alloc {
namespace {

constexpr int64_t kDrainPeriod = kNanosecondsPerSecond / 2;

// From this size calloc has the kernel zero the pages, which costs nothing for those never used.
constexpr size_t kLazyZeroBytes = size_t{32} << 20;

// libc frees a few blocks in a thread whose destructors have run, and would leave a new cache
// behind. So freeing makes a cache only after this many calls.
constexpr int kFreesBeforeCache = 32;

constinit thread_local int frees_without_cache = 0;

// A program may replace clock_gettime with a function that allocates. Volatile, since libc
// declares that function to call nothing.
constinit thread_local volatile bool is_reading_clock = false;

// True for one caller in each period.
class Metronome {
 public:
  bool IsDue(int64_t now, double period) {
    int64_t last = last_.load(std::memory_order_relaxed);
    return static_cast<double>(now - last) >= period && last_.compare_exchange_strong(last, now);
  }

 private:
  std::atomic<int64_t> last_ = 0;
};

constinit Metronome drain_metronome;
constinit Metronome release_metronome;

// There is no thread of our own, so whoever allocates moves idle memory on towards the system.
[[gnu::noinline]] void Tick(ThreadCache* cache) {
  if (is_reading_clock) return;
  is_reading_clock = true;
  const int64_t now = Nanoseconds(CLOCK_MONOTONIC_COARSE);
  is_reading_clock = false;
  if (cache != nullptr) cache->Tick(now);
  if (drain_metronome.IsDue(now, kDrainPeriod)) central::Drain();
  const double rate = settings.release_rate;
  if (rate > 0 && release_metronome.IsDue(now, kNanosecondsPerSecond / rate)) {
    page_heap.ReleaseIdle();
  }
}

void CountCall(ThreadCache* cache) {
  if (cache == nullptr || cache->CountCall()) Tick(cache);
}

void EmptyCaches() {
  if (!ThreadCache::Current().is_blank()) ThreadCache::Current().ReturnAllBlocks();
  central::Drain();
}

bool IsSmall(size_t size, size_t alignment) {
  return size <= kMaxSmallSize && alignment <= kPageSize;
}

size_t AlignedClassFor(size_t size, size_t alignment) {
  return ClassFor(AlignUp(std::max<size_t>(size, 1), alignment));
}

void* AllocateSmall(ThreadCache* cache, size_t size, BlockOptions options) {
  const size_t size_class = AlignedClassFor(size, options.alignment);
  void* block = nullptr;
  if (cache != nullptr && !options.sampled) [[likely]] {
    block = cache->Allocate(size_class);
  } else {
    central::Fetch(options.sampled ? central::kSampledShard : central::kFirstShard, size_class,
                   {&block, 1});
  }
  if (options.zeroed && block != nullptr) std::memset(block, 0, size);
  return block;
}

void* AllocateLarge(size_t size, BlockOptions options) {
  const size_t pages = PagesFor(std::max<size_t>(size, 1));
  if (!page_heap.HasDirtyPages(pages)) central::FreeEmptySpans();
  const PageHeap::Grant grant = page_heap.AllocateLarge(
      {pages, options.zeroed ? Use::kZeroed : Use::kLarge, PagesFor(options.alignment)});
  if (grant.span == nullptr) return nullptr;
  grant.span->sampled = options.sampled;
  if (options.zeroed && grant.dirty_end != 0) {
    const uintptr_t start = grant.dirty_first << kPageShift;
    const size_t bytes = (grant.dirty_end - grant.dirty_first) << kPageShift;
    if (bytes < kLazyZeroBytes || !page_heap.ZeroLazily(grant.dirty_first, grant.dirty_end)) {
      std::memset(reinterpret_cast<void*>(start), 0, bytes);
    }
  }
  return reinterpret_cast<void*>(grant.span->address());
}

[[gnu::noinline, gnu::cold]] void* AllocateAfterReclaiming(size_t size, BlockOptions options) {
  MakeRoom(size + options.alignment);
  return IsSmall(size, options.alignment) ? AllocateSmall(nullptr, size, options)
                                          : AllocateLarge(size, options);
}

}  // namespace

void* AllocateBlock(size_t size, BlockOptions options) {
  if (size > kMaxBlockSize || options.alignment > kMaxBlockSize) return nullptr;
  ThreadCache* cache = ThreadCache::Obtain();
  CountCall(cache);
  void* block = IsSmall(size, options.alignment) ? AllocateSmall(cache, size, options)
                                                 : AllocateLarge(size, options);
  return block != nullptr ? block : AllocateAfterReclaiming(size, options);
}

void* AllocateGrowingBlock(size_t size) {
  if (size > kMaxBlockSize) return nullptr;
  CountCall(ThreadCache::Obtain());
  Span* span = page_heap.AllocateGrowing(PagesFor(size));
  if (span == nullptr) return nullptr;
  span->sampled = false;
  return reinterpret_cast<void*>(span->address());
}

void* AllocateSuccessor(const void* old, size_t size, bool sampled) {
  if (size > kMaxBlockSize) return nullptr;
  const PageHeap::Demand demand = {PagesFor(size), Use::kLarge, kPagesInHugePage,
                                   PageOf(old) % kPagesInHugePage};
  Span* span = page_heap.AllocateLarge(demand).span;
  if (span == nullptr) return nullptr;
  span->sampled = sampled;
  return reinterpret_cast<void*>(span->address());
}

void MoveContents(void* old, void* successor, size_t size) {
  auto* const from = static_cast<char*>(old);
  auto* const to = static_cast<char*>(successor);
  const size_t head = -reinterpret_cast<uintptr_t>(old) % kHugePageSize;
  const size_t tail = head + AlignDown(size - head, kHugePageSize);
  std::memcpy(to, from, head);
  std::memcpy(to + tail, from + tail, size - tail);
  page_heap.Move(PageOf(from + head), PageOf(to + head), PagesFor(tail - head));
}

size_t BlockSizeFor(size_t size, size_t alignment) {
  if (size > kMaxBlockSize || alignment > kMaxBlockSize) return 0;
  if (IsSmall(size, alignment)) return kClasses[AlignedClassFor(size, alignment)].size;
  return AlignUp(std::max<size_t>(size, 1), kPageSize);
}

void FreeBlock(Span& span, void* block) {
  ThreadCache* cache = &ThreadCache::Current();
  if (cache->is_blank()) [[unlikely]] {
    cache = ++frees_without_cache > kFreesBeforeCache ? ThreadCache::Obtain() : nullptr;
  }
  if (span.size_class == 0) {
    DropNotes(span);
    page_heap.Free(&span);
  } else if (cache != nullptr && !span.sampled) {
    cache->Free(span.size_class, block);
  } else {
    central::Return(span.size_class, {&block, 1});
  }
  CountCall(cache);
}

bool ResizeLargeBlock(Span& span, size_t size) {
  return span.size_class == 0 && size > kPageSize / 2 && size <= kMaxBlockSize &&
         page_heap.Resize(&span, PagesFor(size));
}

bool IsInHeap(const void* pointer) { return page_map.Has(PageOf(pointer), PageFlag::kOwned); }

void ReleaseMemory(size_t bytes) {
  EmptyCaches();
  page_heap.Release(PagesFor(std::min(bytes, kMaxBlockSize)));
}

void MakeRoom(size_t refused_bytes) {
  const KeepErrno keep_errno;
  EmptyCaches();
  page_heap.UnmapFree(PagesFor(refused_bytes));
}

void LockAllocator() {
  ThreadCache::ListLock().lock();
  central::LockAll();
  page_heap.lock().lock();
  metadata::Lock().lock();
  ++whole_lock_depth;
}

void UnlockAllocator() {
  --whole_lock_depth;
  metadata::Lock().unlock();
  page_heap.lock().unlock();
  central::UnlockAll();
  ThreadCache::ListLock().unlock();
}

}  // namespace tally::alloc
