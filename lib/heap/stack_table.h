// Every stack that has allocated, stored once. Lock-free and async-signal-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "lib/base/arena.h"
#include "lib/base/memory.h"

namespace tally::heap {

inline constexpr size_t kMaxDepth = 1024;
inline constexpr int kStackIdBits = 24;

using StackId = uint32_t;

// Never freed, and immutable but for its children. Its addresses are stable (see StableAddress).
//
// It holds only its innermost few frames, and shares the rest with other stacks: a recursion that
// builds a tree has a different stack for every node.
struct Stack {
  static constexpr size_t kMostOwnFrames = 4;

  uint64_t hash;
  std::atomic<Stack*> children[2];
  const Stack* outer;  // Its depth is a multiple of kMostOwnFrames.
  StackId id;
  uint32_t depth;

  static size_t OwnFramesAt(size_t depth) { return (depth - 1) % kMostOwnFrames + 1; }
  std::span<const uintptr_t> own_frames() const {
    return {reinterpret_cast<const uintptr_t*>(this + 1), OwnFramesAt(depth)};
  }

  // Innermost first.
  template <typename Visitor>
  void ForEachFrame(Visitor visit) const {
    for (const Stack* part = this; part != nullptr; part = part->outer) {
      for (const uintptr_t frame : part->own_frames()) visit(frame);
    }
  }
};

// Holds the stacks and what is remembered of them, and no pointer to a block.
inline constinit Arena stack_arena;

// The calling thread's stack, from the frame that `caller` returns to. Null if there is no room.
const Stack* UnwindFrom(const void* caller);

// The same on a stack of our own: slower, but it takes next to none of the caller's.
const Stack* UnwindAside(const void* caller);

// For those two. It makes the addresses stable.
inline constexpr size_t kMostFramesOfAllocator = 20;
const Stack* Intern(std::span<uintptr_t> frames);

// How often UnwindFrom gave only the innermost frame, because the ids were running out.
uint64_t StacksReducedToCaller();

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
