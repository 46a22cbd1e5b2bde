// Memory that is never given back, so that a pointer to it is always safe to follow.
// Async-signal-safe and lock-free. Every function returns null when the system has no memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <new>
#include <string_view>
#include <utility>

namespace tally {

class Arena {
 public:
  // Zeroed bytes. `alignment` is a power of two, at most 64.
  void* Allocate(size_t bytes, size_t alignment);

  // Calls `visit(start, bytes)` for ranges that hold every allocation of up to 128 KiB.
  template <typename Visitor>
  void ForEachChunk(Visitor visit) const {
    for (const Chunk* chunk = newest_; chunk != nullptr; chunk = chunk->older) {
      visit(chunk, kChunkBytes);
    }
  }

 private:
  static constexpr size_t kChunkBytes = 1 << 20;

  struct alignas(64) Chunk {
    void* Carve(size_t bytes, size_t alignment);

    std::atomic<size_t> used;
    const Chunk* older;
  };

  std::atomic<Chunk*> newest_ = nullptr;
};

// From the arena that everything shares.
void* AllocateForever(size_t bytes, size_t alignment);

template <typename T, typename... Arguments>
T* NewForever(Arguments&&... arguments) {
  void* place = AllocateForever(sizeof(T), alignof(T));
  return place != nullptr ? new (place) T{std::forward<Arguments>(arguments)...} : nullptr;
}

// For a type whose all-zero bytes are a valid value.
template <typename T>
T* NewArrayForever(size_t count) {
  return static_cast<T*>(AllocateForever(count * sizeof(T), alignof(T)));  // NOLINT: T may be T*.
}

// A NUL-terminated copy.
const char* CopyForever(std::string_view text);

}  // namespace tally
