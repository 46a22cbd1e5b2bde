#pragma once

#include <utility>

#include "lib/base/arena.h"

namespace tally {

// What a counter that its thread goes on raising has gained since the last time.
inline uint64_t TakeNew(const uint64_t& counter, uint64_t& drained) {
  const uint64_t now = __atomic_load_n(&counter, __ATOMIC_RELAXED);
  return now - std::exchange(drained, now);
}

// Counters that never move. Each has a ledger, which is kept out of the cache lines that counting
// touches. The caller provides the locking.
template <typename Counter, typename Ledger>
class CounterList {
 public:
  // Both are all zeros; or null, if there is no memory.
  std::pair<Counter*, Ledger*> Add() {
    if (size_ % kInChunk == 0) {
      auto* chunk = NewArrayForever<Chunk>(1);
      if (chunk == nullptr) return {};
      chunk->older = std::exchange(newest_, chunk);
    }
    const size_t at = size_++ % kInChunk;
    return {&newest_->counters[at], &newest_->ledgers[at]};
  }

  template <typename Visitor>
  void ForEach(Visitor visit) {
    size_t used = (size_ - 1) % kInChunk + 1;
    for (Chunk* chunk = newest_; chunk != nullptr; chunk = chunk->older, used = kInChunk) {
      for (size_t at = 0; at < used; ++at) visit(chunk->counters[at], chunk->ledgers[at]);
    }
  }

  size_t size() const { return size_; }

 private:
  static constexpr size_t kInChunk = 2048 / sizeof(Counter) - 1;

  struct Chunk {
    Counter counters[kInChunk];
    Ledger ledgers[kInChunk];
    Chunk* older;
  };

  Chunk* newest_ = nullptr;
  size_t size_ = 0;
};

}  // namespace tally
