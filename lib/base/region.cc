#include "lib/base/region.h"

#include <algorithm>
#include <new>
#include <utility>

#include "lib/base/memory.h"
#include "lib/base/memory_reserve.h"

namespace tally {

void* Region::Allocate(size_t bytes) {
  constexpr size_t kLeast = 16 << 10;
  constexpr size_t kMost = 1 << 20;
  bytes = AlignUp(bytes, alignof(Chunk));
  if (newest_ == nullptr || newest_->size - newest_->used < bytes) {
    const size_t next = newest_ != nullptr ? std::min(2 * newest_->size, kMost) : kLeast;
    const size_t size = std::max(sizeof(Chunk) + bytes, next);
    void* pages = MapPages(size);
    if (pages == nullptr) return nullptr;
    newest_ = new (pages) Chunk{newest_, size, sizeof(Chunk)};
    memory_reserve::Cover(static_cast<ptrdiff_t>(size));
  }
  return reinterpret_cast<char*>(newest_) + std::exchange(newest_->used, newest_->used + bytes);
}

void Region::Clear() {
  while (newest_ != nullptr) {
    Chunk* chunk = std::exchange(newest_, newest_->older);
    memory_reserve::Cover(-static_cast<ptrdiff_t>(chunk->size));
    UnmapPages(chunk, chunk->size);
  }
}

}  // namespace tally
