// Side data for the heap tools: a word for each block of a span, and a second for each sampled one.
#pragma once

#include <cstring>

#include "lib/alloc/metadata.h"
#include "lib/alloc/span.h"

namespace tally::alloc {

// A large block always has both, since realloc can make it a sampled one.
inline size_t NoteBytes(const Span& span) {
  return span.block_count() * sizeof(uint64_t) * (span.sampled || span.size_class == 0 ? 2 : 1);
}

// False if there is no memory. The caller holds one of the span's blocks.
inline bool MakeNotes(Span& span) {
  auto* fresh = static_cast<uint64_t*>(metadata::Allocate(NoteBytes(span)));
  if (fresh == nullptr) return false;
  std::memset(fresh, 0, NoteBytes(span));
  uint64_t* none = nullptr;
  if (!span.notes.compare_exchange_strong(none, fresh)) metadata::Free(fresh, NoteBytes(span));
  return true;
}

// For a span that has no block in use.
inline void DropNotes(Span& span) {
  if (span.notes.load(std::memory_order_relaxed) != nullptr) {
    metadata::Free(span.notes.exchange(nullptr), NoteBytes(span));
  }
}

}  // namespace tally::alloc
