#include "lib/base/arena.h"

#include <algorithm>
#include <atomic>

#include "lib/base/memory.h"

namespace tally {
namespace {

constexpr size_t kChunkBytes = 1 << 20;

struct alignas(64) Chunk {
  std::atomic<size_t> used;
};

constinit std::atomic<Chunk*> current = nullptr;

void* Carve(Chunk& chunk, size_t bytes, size_t alignment) {
  size_t used = chunk.used.load(std::memory_order_relaxed);
  size_t start;
  do {
    start = AlignUp(used, alignment);
    if (start + bytes > kChunkBytes) return nullptr;
  } while (!chunk.used.compare_exchange_weak(used, start + bytes, std::memory_order_relaxed));
  return reinterpret_cast<char*>(&chunk) + start;
}

}  // namespace

void* AllocateForever(size_t bytes, size_t alignment) {
  if (bytes > kChunkBytes / 8) return MapPages(bytes);
  Chunk* chunk = current.load(std::memory_order_acquire);
  while (true) {
    if (void* place = chunk != nullptr ? Carve(*chunk, bytes, alignment) : nullptr) return place;
    void* pages = MapPages(kChunkBytes);
    if (pages == nullptr) return nullptr;
    auto* fresh = new (pages) Chunk{sizeof(Chunk)};
    if (current.compare_exchange_strong(chunk, fresh)) {
      chunk = fresh;
    } else {
      UnmapPages(pages, kChunkBytes);
    }
  }
}

const char* CopyForever(std::string_view text) {
  char* copy = NewArrayForever<char>(text.size() + 1);
  if (copy != nullptr) std::copy(text.begin(), text.end(), copy);
  return copy;
}

}  // namespace tally
