#include "lib/alloc/thread_cache.h"

#include <pthread.h>

#include <mutex>
#include <new>
#include <utility>

#include "lib/alloc/central.h"
#include "lib/alloc/metadata.h"
#include "lib/alloc/settings.h"
#include "lib/base/system.h"

namespace tally::alloc {
namespace {

// Classes up to this one each have a fixed share of a cache's budget. Bulkier ones compete for
// the rest.
constexpr size_t kLastLightClass = ClassFor(1024);
constexpr size_t kLightClassBytes = [] {
  size_t sum = 0;
  for (size_t size_class = 1; size_class <= kLastLightClass; ++size_class) {
    sum += kClasses[size_class].size;
  }
  return sum;
}();

constexpr size_t kLargestBudget = size_t{16} << 20;
constexpr int64_t kTrimPeriod = kNanosecondsPerSecond / 2;

// A thread that allocates slowly has to look at the clock after fewer calls.
constexpr int kCallsPerBusyTick = 128;
constexpr int kCallsPerQuietTick = 8;

constexpr size_t MaxCapacity(size_t size_class) {
  return std::clamp<size_t>((512 << 10) / kClasses[size_class].size, 8, 256);
}

// Where each stack begins among a cache's slots. The last entry is their number.
constexpr auto kFirstSlot = [] {
  std::array<uint16_t, kClassCount + 1> first = {0, 1};
  for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
    first[size_class + 1] = first[size_class] + MaxCapacity(size_class) + 1;
  }
  return first;
}();

constinit HeapLock list_lock;
constinit ThreadCache* all_caches = nullptr;
constinit ThreadCache* spare_caches = nullptr;
constinit Relaxed<size_t> owned_count;
constinit Watch current_watch = Watch::kEverything;
constinit pthread_key_t end_key = 0;
constinit bool has_end_key = false;

constinit thread_local bool thread_is_ending = false;

size_t Budget() {
  const size_t total = settings.total_cache_bytes;
  const size_t least = std::min<size_t>(settings.least_cache_bytes, total);
  return std::max(least, std::min(total / owned_count, kLargestBudget));
}

size_t LightCapacity(size_t budget) { return std::min<size_t>(budget / 2 / kLightClassBytes, 256); }

}  // namespace

constinit ThreadCache ThreadCache::blank_;

ThreadCache* ThreadCache::Create() {
  if (thread_is_ending) return nullptr;
  {
    const std::lock_guard guard(list_lock);
    if (!has_end_key) has_end_key = pthread_key_create(&end_key, OnThreadEnd) == 0;
    if (!has_end_key) return nullptr;
    ThreadCache* cache = spare_caches;
    if (cache != nullptr) {
      spare_caches = cache->next_spare_;
    } else {
      void* memory =
          metadata::AllocateForever(sizeof(ThreadCache) + kFirstSlot.back() * sizeof(void*));
      if (memory == nullptr) return nullptr;
      cache = new (memory) ThreadCache;
      cache->next_ = std::exchange(all_caches, cache);
      cache->countdown_.Seed(reinterpret_cast<uintptr_t>(cache));
      cache->Reset();
    }
    cache->owned_ = true;
    cache->shard_ = central::JoinShard();
    cache->Open(current_watch);
    owned_count += 1;
    current_ = cache;
  }
  pthread_setspecific(end_key, current_);  // May allocate.
  return current_;
}

// Later destructors and libc still allocate and free; the central store serves them.
void ThreadCache::OnThreadEnd(void*) {
  thread_is_ending = true;
  Surrender();
}

void ThreadCache::Surrender() {
  if (Current().is_blank()) return;
  ThreadCache* cache = std::exchange(current_, &blank_);
  cache->ReturnAllBlocks();
  const std::lock_guard guard(list_lock);
  cache->Retire();
}

// Their blocks are given up for lost: the threads may have been half way through moving them.
void ThreadCache::ForgetOtherThreads() {
  for (ThreadCache* cache = all_caches; cache != nullptr; cache = cache->next_) {
    if (cache->owned_ && cache != current_) cache->Retire();
  }
}

void ThreadCache::Retire() {
  Reset();
  central::LeaveShard(shard_);
  owned_ = false;
  owned_count -= 1;
  next_spare_ = std::exchange(spare_caches, this);
}

void ThreadCache::Reset() {
  for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
    top_[size_class] = end_[size_class] = Bottom(size_class);
    newest_[size_class] = nullptr;
    reciprocal_[size_class] = kClasses[size_class].reciprocal;
  }
  bulky_capacity_bytes_ = 0;
  calls_to_tick_ = 0;
  last_trim_ = 0;
}

void ThreadCache::Open(Watch watch) {
  plain_size_end_ = watch == Watch::kNothing ? kFastSizeEnd : 0;
  counted_size_end_ = watch == Watch::kSamples ? kFastSizeEnd : 0;
  for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
    start_bound_[size_class] = watch == Watch::kEverything ? 0 : kClasses[size_class].start_bound;
  }
}

void ThreadCache::UpdateWatch(Watch (*decide)()) {
  const std::lock_guard guard(list_lock);
  current_watch = decide();
  for (ThreadCache* cache = all_caches; cache != nullptr; cache = cache->next_) {
    cache->Open(current_watch);
  }
}

HeapLock& ThreadCache::ListLock() { return list_lock; }

void** ThreadCache::Bottom(size_t size_class) const {
  return reinterpret_cast<void**>(const_cast<ThreadCache*>(this) + 1) + kFirstSlot[size_class];
}

void ThreadCache::SetCapacity(size_t size_class, size_t capacity) {
  if (size_class > kLastLightClass) {
    bulky_capacity_bytes_ += (capacity - Capacity(size_class)) * kClasses[size_class].size;
  }
  end_[size_class] = Bottom(size_class) + capacity;
}

// A stack doubles each time it runs empty or full, so only classes in heavy use hold much.
bool ThreadCache::Enlarge(size_t size_class) {
  const size_t capacity = Capacity(size_class);
  const size_t most = kFirstSlot[size_class + 1] - kFirstSlot[size_class] - 1;
  if (capacity == most) return false;
  const size_t size = kClasses[size_class].size;
  const size_t budget = Budget();
  size_t wanted =
      std::min(capacity != 0 ? 2 * capacity : std::clamp<size_t>(4096 / size, 1, 64), most);
  if (size_class <= kLastLightClass) {
    wanted = std::min(wanted, LightCapacity(budget));
  } else if (bulky_capacity_bytes_ + (wanted - capacity) * size >
             budget - LightCapacity(budget) * kLightClassBytes) {
    return false;
  }
  if (wanted <= capacity) return false;
  SetCapacity(size_class, wanted);
  return true;
}

// With no capacity at all, the one block that is fetched leaves again at once.
bool ThreadCache::Refill(size_t size_class) {
  Enlarge(size_class);
  void** bottom = Bottom(size_class);
  const size_t count =
      central::Fetch(shard_, size_class, {bottom, std::max<size_t>(Capacity(size_class) / 2, 1)});
  SetTop(size_class, bottom + count);
  return count != 0;
}

void ThreadCache::FreeToFullStack(size_t size_class, void* block) {
  const size_t capacity = Capacity(size_class);
  const bool enlarged = Enlarge(size_class);
  if (capacity == 0) {
    // A thread's first block of a class is another thread's, and may share a cache line with
    // blocks that are busy there. Kept, it would be the one that this thread reuses most.
    return enlarged ? central::Return(size_class, {&block, 1})
                    : central::Pass(size_class, {&block, 1});
  }
  void** top = top_[size_class];
  if (!enlarged) {
    void** bottom = Bottom(size_class);
    const size_t oldest = (capacity + 1) / 2;
    central::Pass(size_class, {bottom, oldest});
    top = std::copy(bottom + oldest, top, bottom);
  }
  *top = block;
  SetTop(size_class, top + 1);
}

void ThreadCache::ReturnAllBlocks() {
  for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
    void** bottom = Bottom(size_class);
    void** top = top_[size_class];
    if (top == bottom) continue;
    SetTop(size_class, bottom);
    central::Return(size_class, {bottom, top});
  }
}

void ThreadCache::Tick(int64_t now) {
  calls_to_tick_ = now == last_tick_ ? kCallsPerBusyTick : kCallsPerQuietTick;
  last_tick_ = now;
  if (now - last_trim_ < kTrimPeriod) return;

  // A single cached block keeps its whole span from being freed, so none stays for long.
  last_trim_ = now;
  ReturnAllBlocks();
  for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
    SetCapacity(size_class, Capacity(size_class) / 2);
  }
}

size_t ThreadCache::CachedBytes() const {
  if (is_blank()) return 0;
  size_t bytes = 0;
  for (size_t size_class = 1; size_class < kClassCount; ++size_class) {
    bytes += (top_[size_class] - Bottom(size_class)) * kClasses[size_class].size;
  }
  return bytes;
}

ThreadCache::Totals ThreadCache::GetTotals() {
  const std::lock_guard guard(list_lock);
  Totals totals = {owned_count, 0};
  for (const ThreadCache* cache = all_caches; cache != nullptr; cache = cache->next_) {
    totals.bytes += cache->CachedBytes();
  }
  return totals;
}

}  // namespace tally::alloc
