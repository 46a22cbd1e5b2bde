// Every stack that has allocated, stored once. Lock-free and async-signal-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "lib/base/memory.h"
#include "lib/base/modules.h"

namespace tally::heap {

inline constexpr size_t kMaxDepth = 1024;
inline constexpr int kStackIdBits = 24;

using StackId = uint32_t;

// Never freed, and immutable but for its children.
struct Stack {
  uint64_t hash;
  std::atomic<Stack*> children[2];
  const Module* module;  // Of the innermost frame; may be null.
  StackId id;
  uint32_t depth;

  // Stable addresses (see StableAddress), innermost first.
  std::span<const uintptr_t> frames() const {
    return {reinterpret_cast<const uintptr_t*>(this + 1), depth};
  }
};

// The calling thread's stack, from the frame that `caller` returns to. Null if there is no room.
const Stack* UnwindFrom(const void* caller);

// All ids so far are below this. A few of them have no stack.
StackId EndOfStackIds();
const Stack* FindStack(StackId id);

// A value for each stack, all zeros at first. Memory is taken only for the ids in use.
template <typename T>
class ByStack {
 public:
  // Null if nothing near this id has been made.
  T* Find(StackId id) const {
    T* chunk = chunks_[id / kChunkSize].load(std::memory_order_acquire);
    return chunk != nullptr ? chunk + id % kChunkSize : nullptr;
  }

  // Null if there is no memory.
  T* Make(StackId id) {
    T* value = Find(id);
    return value != nullptr ? value : MakeChunk(id);
  }

 private:
  static constexpr size_t kChunkSize = 1 << 12;

  [[gnu::noinline]] T* MakeChunk(StackId id) {
    auto* fresh = static_cast<T*>(MapPages(kChunkSize * sizeof(T)));
    T* none = nullptr;
    if (fresh != nullptr && !chunks_[id / kChunkSize].compare_exchange_strong(none, fresh)) {
      UnmapPages(fresh, kChunkSize * sizeof(T));
    }
    return Find(id);
  }

  std::atomic<T*> chunks_[(1 << kStackIdBits) / kChunkSize] = {};
};

}  // namespace tally::heap
