// A span is a run of pages that are put to one use. Spans tile the heap.
#pragma once

#include <atomic>
#include <cstdint>

#include "lib/alloc/size_classes.h"
#include "lib/base/relaxed.h"

namespace tally::alloc {

// An address shifted right by kPageShift.
using Page = uintptr_t;

inline Page PageOf(const void* address) {
  return reinterpret_cast<uintptr_t>(address) >> kPageShift;
}

enum class SpanState : uint8_t {
  kNone,   // No span starts at this page.
  kSmall,  // Cut into blocks of one class.
  kLarge,  // One block.
  kDirty,  // Free, and possibly resident.
  kClean,  // Free, not resident, and known to read as zeros.
};

// The page map holds one of these for each page; that of a span's first page describes the span.
// All zeros is a valid state.
struct alignas(64) Span {
  // Written under the page heap's lock.
  Relaxed<Span*> head;  // For any page of a small span and the last of a free one. May be stale.
  Relaxed<uint32_t> first;
  Relaxed<uint32_t> pages;
  Relaxed<SpanState> state;

  // Constant while the span is in use.
  uint8_t size_class;
  uint8_t shard;
  bool sampled;

  // For a small span, under its shard's lock. A block in a cache does not count as free here.
  uint16_t free_count;
  uint16_t lowest_free_word;
  union {
    uint64_t only_word;  // For up to 64 blocks.
    uint64_t* words;
  } free_bits;

  // Under the lock of the list's owner.
  Span* next;
  Span* previous;

  std::atomic<uint64_t*> notes;  // See notes.h.

  Page end() const { return Page{first} + pages; }
  uintptr_t address() const { return Page{first} << kPageShift; }
  size_t bytes() const { return size_t{pages} << kPageShift; }
  uintptr_t OffsetOf(const void* inside) const {
    return reinterpret_cast<uintptr_t>(inside) - address();
  }
  bool Holds(Page page) const { return page - first < pages; }
  bool is_free() const { return state >= SpanState::kDirty; }
  size_t block_size() const { return size_class != 0 ? kClasses[size_class].size : bytes(); }
  size_t block_count() const { return size_class != 0 ? kClasses[size_class].blocks : 1; }
};
static_assert(sizeof(Span) == 64 && kAddressBits - kPageShift <= 32);

class SpanList {
 public:
  Span* front() const { return front_; }
  Span* back() const { return back_; }

  void PushFront(Span* span) { Link(nullptr, span, front_); }
  void PushBack(Span* span) { Link(back_, span, nullptr); }
  Span* PopFront() {
    Span* span = front_;
    Remove(span);
    return span;
  }
  void Remove(Span* span) {
    (span->previous != nullptr ? span->previous->next : front_) = span->next;
    (span->next != nullptr ? span->next->previous : back_) = span->previous;
  }

 private:
  void Link(Span* previous, Span* span, Span* next) {
    span->previous = previous;
    span->next = next;
    (previous != nullptr ? previous->next : front_) = span;
    (next != nullptr ? next->previous : back_) = span;
  }

  Span* front_ = nullptr;
  Span* back_ = nullptr;
};

}  // namespace tally::alloc
