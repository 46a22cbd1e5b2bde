// From addresses to spans. Reading takes no lock; writing needs the page heap's.
#pragma once

#include "lib/alloc/span.h"

namespace tally::alloc {

// What the map records about a page, besides its span.
enum class PageFlag {
  kOwned,       // Part of the heap.
  kLargeStart,  // The first of a large block.
  kHugeOff,     // The first of a huge page that the kernel was told not to make.
};

// Two levels, covering every address. Leaves are made on demand and stay.
class PageMap {
 public:
  // Makes the leaves for these pages. False if there is no memory for them.
  bool Cover(Page first, size_t pages);

  // The page must be covered.
  Span& At(Page page) const { return LeafOf(page).spans[page % kLeafPages]; }
  void Set(Page page, PageFlag flag, bool value) {
    Relaxed<uint64_t>& word = WordOf(page, flag);
    word = (word & ~(uint64_t{1} << page % 64)) | uint64_t{value} << page % 64;
  }

  // These take any page.
  bool Covers(Page page) const {
    return page / kLeafPages < kLeafCount && leaves_[page / kLeafPages] != nullptr;
  }
  bool Has(Page page, PageFlag flag) const {
    return Covers(page) && (WordOf(page, flag) >> page % 64 & 1) != 0;
  }

  // The small or large span that holds the page, or null.
  Span* FindInUse(Page page) const {
    if (!Covers(page)) return nullptr;
    Span& own = At(page);
    if (own.state == SpanState::kSmall || own.state == SpanState::kLarge) return &own;
    Span* head = own.head;
    if (head == nullptr || head->state != SpanState::kSmall) return FindLarge(page);
    // A stale head may have become small this instant, and its earlier length may reach the page.
    std::atomic_thread_fence(std::memory_order_acquire);
    return head->Holds(page) ? head : FindLarge(page);
  }

  // Pages inside a large block have no entries, which would take time to write.
  void MarkLarge(const Span& span, bool in_use) {
    Set(span.first, PageFlag::kLargeStart, in_use);
    if (span.pages > longest_large_) longest_large_ = Page{span.pages};
  }

  // The first span, free or not, that starts at `page` or later; or null. Needs the lock.
  Span* NextSpan(Page page) const;

 private:
  static constexpr size_t kLeafPages = size_t{1} << 16;
  static constexpr size_t kLeafCount = (size_t{1} << (kAddressBits - kPageShift)) / kLeafPages;

  struct Leaf {
    Relaxed<uint64_t> flags[kLeafPages / 64][3];
    Span spans[kLeafPages];
  };

  Leaf& LeafOf(Page page) const { return *leaves_[page / kLeafPages]; }
  Relaxed<uint64_t>& WordOf(Page page, PageFlag flag) const {
    return LeafOf(page).flags[page % kLeafPages / 64][static_cast<int>(flag)];
  }
  Span* FindLarge(Page page) const;

  Relaxed<size_t> longest_large_;
  Page covered_first_ = 0;
  Page covered_end_ = 0;
  Relaxed<Leaf*> leaves_[kLeafCount];
};

inline constinit PageMap page_map;

// What free() needs of a small span, in one load: its address and class.
//
// The table is direct-mapped, so an entry may describe some other page, or nothing. The test
// that a pointer is a block's start fails then, and the caller turns to the page map.
class ClassTable {
 public:
  struct Entry {
    uint64_t bits;
    size_t size_class() const { return static_cast<uint8_t>(bits); }
    uintptr_t OffsetOf(const void* block) const {
      return reinterpret_cast<uintptr_t>(block) - (bits >> 8);
    }
  };

  Entry Find(const void* block) const {
    return {__atomic_load_n(&entries_[PageOf(block) % kSize], __ATOMIC_RELAXED)};
  }

  void Add(const Span& span) { Fill(span, span.address() << 8 | span.size_class); }
  void Remove(const Span& span) { Fill(span, 0); }

 private:
  static constexpr size_t kSize = size_t{1} << 19;  // No collisions within 32 GiB.

  void Fill(const Span& span, uint64_t bits) {
    for (Page page = span.first; page < span.end(); ++page) {
      __atomic_store_n(&entries_[page % kSize], bits, __ATOMIC_RELAXED);
    }
  }

  // Not Relaxed: Clang gives up on running that many constructors at compile time.
  uint64_t entries_[kSize] = {};
};

inline constinit ClassTable class_table;

}  // namespace tally::alloc
