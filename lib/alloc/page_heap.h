// Hands out spans, and gives the free ones back to the system. Thread-safe.
#pragma once

#include "lib/alloc/address_space.h"
#include "lib/alloc/free_spans.h"
#include "lib/alloc/heap_lock.h"
#include "lib/alloc/huge_pages.h"

namespace tally::alloc {

// Bytes that this thread has taken from the system and not yet told the observer of.
inline constinit thread_local size_t unreported_growth = 0;

// Invariants:
//  - Two free spans in the same state are never adjacent.
//  - The last page of a free span points to its head.
class PageHeap {
 public:
  struct Grant {
    Span* span = nullptr;  // Null if there is no memory.

    // Outside these pages the span is known to hold zeros.
    Page dirty_first = 0;
    Page dirty_end = 0;
  };

  // In bytes. Addresses that were given up still count, as mapped and clean.
  struct Totals {
    size_t mapped, dirty, clean, large;
  };

  // A span is to begin `offset` pages past a multiple of `alignment`.
  struct Demand {
    size_t pages;
    Use use = Use::kLarge;
    size_t alignment = 1;
    size_t offset = 0;
  };

  Span* AllocateSmall(size_t size_class);
  Grant AllocateLarge(const Demand& demand);

  // A large span with free room after it if there is any, for a block that keeps growing.
  // Null if there is no memory, or if it is to have one page and too many such spans exist.
  Span* AllocateGrowing(size_t pages);

  void Free(Span* span);

  // Changes a large span's length without moving it. False if the pages after it are taken.
  bool Resize(Span* span, size_t pages);

  // These are for pages of a large span that the caller holds.

  // Makes them read as zeros without writing to them. False if the system cannot.
  bool ZeroLazily(Page first, Page end);

  // Moves whole huge pages to another such span. They are of no use at `from` afterwards.
  void Move(Page from, Page to, size_t pages);

  // Gives back about this many dirty pages, and the addresses of long clean spans.
  void Release(size_t pages);

  // Gives back the pages that nobody has needed since the last call.
  void ReleaseIdle();

  // Gives up the addresses of all free spans, when the system has refused to map more. From then on
  // freed spans are unmapped too while the heap is large, to leave room for stacks and libraries.
  void UnmapFree(size_t refused_pages);

  // Takes no lock, so it is only a hint.
  bool HasDirtyPages(size_t pages = 1) const { return dirty_.pages() >= pages; }

  Totals GetTotals();
  HeapLock& lock() { return lock_; }

 private:
  // A page in a free span, from which enough free pages follow.
  struct Place {
    Span* span = nullptr;
    Page page = 0;
  };

  Grant Allocate(const Demand& demand, SpanState state, Place place);
  void CountLarge(const Span& span, int sign);
  Place FindPlace(size_t pages) const;
  Place FindAroundDirty(size_t pages) const;
  Grant Take(Place place, size_t pages, Use use);
  bool WithinLimit(size_t more_pages) const;
  bool Grow(size_t pages, Page at = 0);

  FreeSpans& SpansIn(SpanState state) { return state == SpanState::kDirty ? dirty_ : clean_; }
  void Insert(Page first, Page end, SpanState state);
  Span* InsertMerged(Page first, Page end, SpanState state);
  void Remove(Span* span);
  void GiveBack(Page first, Page end);
  size_t ReleaseSome(size_t pages);
  bool Discard(Page first, Page end);
  void Unmap(Span* span);

  size_t used_pages() const { return addresses_.mapped_pages() - dirty_.pages() - clean_.pages(); }

  HeapLock lock_;
  size_t large_pages_ = 0;
  Relaxed<size_t> one_page_blocks_;
  size_t idle_pages_ = 0;  // The fewest dirty pages since ReleaseIdle.
  AddressSpace addresses_;
  HugePages huge_pages_;
  FreeSpans dirty_;
  FreeSpans clean_;
};

inline constinit PageHeap page_heap;

}  // namespace tally::alloc
