#include "lib/base/arena.h"

#include <algorithm>

#include "lib/base/memory.h"
#include "lib/base/memory_reserve.h"

namespace tally {
namespace {

constinit Arena shared;

}  // namespace

void* Arena::Chunk::Carve(size_t bytes, size_t alignment) {
  size_t seen = used.load(std::memory_order_relaxed);
  size_t start;
  do {
    start = AlignUp(seen, alignment);
    if (start + bytes > kChunkBytes) return nullptr;
  } while (!used.compare_exchange_weak(seen, start + bytes, std::memory_order_relaxed));
  return reinterpret_cast<char*>(this) + start;
}

void* Arena::Allocate(size_t bytes, size_t alignment) {
  if (bytes > kChunkBytes / 8) return MapPages(bytes);
  Chunk* chunk = newest_.load(std::memory_order_acquire);
  while (true) {
    if (void* place = chunk != nullptr ? chunk->Carve(bytes, alignment) : nullptr) return place;
    void* pages = MapPages(kChunkBytes);
    if (pages == nullptr) return nullptr;
    auto* fresh = new (pages) Chunk{sizeof(Chunk), chunk};
    if (newest_.compare_exchange_strong(chunk, fresh)) {
      chunk = fresh;
      memory_reserve::Cover(kChunkBytes);
    } else {
      UnmapPages(pages, kChunkBytes);
    }
  }
}

void* AllocateForever(size_t bytes, size_t alignment) { return shared.Allocate(bytes, alignment); }

const char* CopyForever(std::string_view text) {
  char* copy = NewArrayForever<char>(text.size() + 1);
  if (copy != nullptr) std::copy(text.begin(), text.end(), copy);
  return copy;
}

}  // namespace tally
