// Each thread's stacks of free small blocks, and the fast paths of malloc and free.
#pragma once

#include "lib/alloc/heap_lock.h"
#include "lib/alloc/misuse.h"
#include "lib/alloc/page_map.h"
#include "lib/alloc/sample_countdown.h"

namespace tally::alloc {

inline constexpr size_t kFastSizeEnd = kMaxSmallSize + 1;

// One table for all, since a branch on the size would often be mispredicted.
inline constexpr auto kClassByEighths = [] {
  std::array<uint8_t, kFastSizeEnd / 8 + 1> classes = {};
  for (size_t eighths = 0; eighths < classes.size(); ++eighths) {
    classes[eighths] = ClassFor(8 * eighths);
  }
  return classes;
}();

// A word of the fast paths that other threads read or write too. It is aligned, and each path loads
// it once, so a plain one is as good as an atomic one. GCC computes an atomic's address apart,
// which makes these paths a quarter longer.
#ifdef __SANITIZE_THREAD__
template <typename T>
using SharedWord = Relaxed<T>;
#else
template <typename T>
using SharedWord = T;
#endif

// Which calls may take the fast paths.
enum class Watch {
  kNothing,
  kSamples,     // Allocation counts bytes down to the next sample.
  kEverything,  // None may.
};

// Only the owning thread uses a cache. Others may read its size, and open or close its fast paths
// by changing the bounds that those test anyway: so being watchable costs nothing.
// Caches are reused and never unmapped.
class alignas(64) ThreadCache {
 public:
  // The calling thread's cache. For a thread without one, a blank whose fast paths always fail.
  static ThreadCache& Current() { return *current_; }
  bool is_unwatched() const { return plain_size_end_ != 0; }
  bool is_blank() const { return this == &blank_; }

  // Gives the calling thread a cache if it can have one. Null once the thread is ending.
  static ThreadCache* Obtain() { return !Current().is_blank() ? current_ : Create(); }

  // Returns the calling thread's blocks and gives up its cache, until it is next needed.
  static void Surrender();

  // A block of `size` bytes, of which the caller asked for `requested`; or null, if the slow path
  // has to be taken.
  void* TryAllocate(size_t size, size_t requested) {
    if (size < plain_size_end_) [[likely]] {
      return TryPop(kClassByEighths[(size + 7) / 8]);
    }
    if (size >= counted_size_end_ || countdown_.Reaches(requested)) return nullptr;
    void* block = TryPop(kClassByEighths[(size + 7) / 8]);
    if (block != nullptr) countdown_.Pass(requested);
    return block;
  }

  // The block that Allocate would give without asking the central store, or null.
  void* Peek(size_t size_class) const { return newest_[size_class]; }

  // Takes that block, whoever watches. Null also if it is time for a tick.
  void* TryPop(size_t size_class) {
    void** top = top_[size_class];
    void* block = newest_[size_class];
    if (block == nullptr || CountCall()) [[unlikely]] {
      return nullptr;
    }
    SetTop(size_class, top - 1);
    return block;
  }

  // False if the slow path has to be taken. Accepts any pointer.
  bool TryFree(void* block) {
    const ClassTable::Entry entry = class_table.Find(block);
    const size_t size_class = entry.size_class();
    if (!Accepts(block, entry)) [[unlikely]] {
      return false;
    }
    void** top = top_[size_class];
    if (top == end_[size_class] || newest_[size_class] == block) [[unlikely]] {
      return false;
    }
    *top = newest_[size_class] = block;
    top_[size_class] = top + 1;
    return true;
  }

  // The size of a small block that nobody watches, or 0. Accepts any pointer.
  size_t TrySize(const void* block) const {
    const ClassTable::Entry entry = class_table.Find(block);
    return Accepts(block, entry) ? kClasses[entry.size_class()].size : 0;
  }

  // The slow paths. Allocate gives null if there is no memory.
  void* Allocate(size_t size_class) {
    if (top_[size_class][-1] == nullptr && !Refill(size_class)) return nullptr;
    SetTop(size_class, top_[size_class] - 1);
    return *top_[size_class];
  }
  void Free(size_t size_class, void* block) {
    if (top_[size_class][-1] == block) DieOfMisuse(kInvalidFree, block, "it was freed twice");
    if (top_[size_class] == end_[size_class]) return FreeToFullStack(size_class, block);
    *top_[size_class] = block;
    SetTop(size_class, top_[size_class] + 1);
  }

  // Counts a call. True if it is time to look at the clock, and pass its reading to Tick.
  bool CountCall() { return --calls_to_tick_ < 0; }
  void Tick(int64_t now);

  SampleCountdown& countdown() { return countdown_; }

  void ReturnAllBlocks();
  size_t CachedBytes() const;

  struct Totals {
    size_t caches = 0;
    size_t bytes = 0;
  };
  static Totals GetTotals();

  // Applies what `decide` returns to every cache, present and future. Calls do not overlap.
  static void UpdateWatch(Watch (*decide)());

  static HeapLock& ListLock();

  // For the child of a fork.
  static void ForgetOtherThreads();

 private:
  bool Accepts(const void* block, ClassTable::Entry entry) const {
    return entry.OffsetOf(block) * reciprocal_[entry.size_class()] <
           start_bound_[entry.size_class()];
  }

  void SetTop(size_t size_class, void** top) {
    newest_[size_class] = top[-1];
    top_[size_class] = top;
  }

  static ThreadCache* Create();
  static void OnThreadEnd(void*);
  void Open(Watch watch);
  void Reset();
  void Retire();

  void** Bottom(size_t size_class) const;
  size_t Capacity(size_t size_class) const { return end_[size_class] - Bottom(size_class); }
  void SetCapacity(size_t size_class, size_t capacity);
  bool Enlarge(size_t size_class);
  bool Refill(size_t size_class);
  void FreeToFullStack(size_t size_class, void* block);

  static ThreadCache blank_;
  static inline constinit thread_local ThreadCache* current_ = &blank_;

  // Separate arrays, since a class indexes those with no arithmetic. The slot under a stack's
  // lowest is null.
  SharedWord<void**> top_[kClassCount] = {};
  // A copy of top[-1], which gets malloc its result a load sooner.
  void* newest_[kClassCount] = {};
  void** end_[kClassCount] = {};
  uint64_t reciprocal_[kClassCount] = {};
  SharedWord<uint64_t> start_bound_[kClassCount] = {};  // 0 closes the fast path.

  SharedWord<size_t> plain_size_end_ = 0;
  Relaxed<size_t> counted_size_end_;
  SampleCountdown countdown_;
  int calls_to_tick_ = 0;

  size_t shard_ = 0;
  size_t bulky_capacity_bytes_ = 0;
  int64_t last_tick_ = 0;
  int64_t last_trim_ = 0;

  // Under the list's lock.
  bool owned_ = false;
  ThreadCache* next_ = nullptr;
  ThreadCache* next_spare_ = nullptr;

  // The stacks follow.
};

}  // namespace tally::alloc
