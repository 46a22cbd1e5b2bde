#include "lib/base/region.h"

#include <algorithm>
#include <new>
#include <utility>

#include "lib/base/memory.h"

namespace tally {

void* Region::Allocate(size_t bytes) {
  bytes = AlignUp(bytes, alignof(Chunk));
  if (newest_ == nullptr || newest_->size - newest_->used < bytes) {
    const size_t size = std::max<size_t>(sizeof(Chunk) + bytes, 256 << 10);
    void* pages = MapPages(size);
    if (pages == nullptr) return nullptr;
    newest_ = new (pages) Chunk{newest_, size, sizeof(Chunk)};
  }
  return reinterpret_cast<char*>(newest_) + std::exchange(newest_->used, newest_->used + bytes);
}

void Region::Clear() {
  while (newest_ != nullptr) {
    Chunk* chunk = std::exchange(newest_, newest_->older);
    UnmapPages(chunk, chunk->size);
  }
}

}  // namespace tally
