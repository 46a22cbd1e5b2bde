#pragma once

#include <atomic>
#include <utility>

#include "lib/base/arena.h"

namespace tally {

// What a counter that its thread goes on raising has gained since the last time.
inline uint64_t TakeNew(const uint64_t& counter, uint64_t& collected) {
  const uint64_t now = __atomic_load_n(&counter, __ATOMIC_RELAXED);
  return now - std::exchange(collected, now);
}

// Counters that never move. Each has an `Info`, which is kept out of the cache lines that counting
// touches. One thread at a time may add, while others visit.
template <typename Counter, typename Info>
class CounterList {
 public:
  // `make(info)` returns the counter for the stored copy of `info`. Null if there is no memory.
  template <typename Make>
  Counter* Add(const Info& info, Make make) {
    Chunk* chunk = newest_;
    if (chunk == nullptr || chunk->used == kInChunk) {
      chunk = NewArrayForever<Chunk>(1);
      if (chunk == nullptr) return nullptr;
      chunk->older = newest_;
      newest_ = chunk;
    }
    const size_t at = chunk->used;
    chunk->counters[at] = make(chunk->infos[at] = info);
    chunk->used.store(at + 1, std::memory_order_release);
    return &chunk->counters[at];
  }

  template <typename Visitor>
  void ForEach(Visitor visit) {
    for (Chunk* chunk = newest_; chunk != nullptr; chunk = chunk->older) {
      for (size_t at = 0, used = chunk->used; at < used; ++at) {
        visit(chunk->counters[at], chunk->infos[at]);
      }
    }
  }

 private:
  static constexpr size_t kInChunk = 2048 / sizeof(Counter) - 1;

  struct Chunk {
    Counter counters[kInChunk];
    Info infos[kInChunk];
    std::atomic<size_t> used;
    Chunk* older;
  };

  std::atomic<Chunk*> newest_ = nullptr;
};

}  // namespace tally
