#pragma once

#include <atomic>
#include <span>

#include "lib/alloc/inset.h"
#include "lib/alloc/observer.h"
#include "lib/heap/stack_table.h"

namespace tally::heap {

// All that the heap tools know about a block, in the word that the allocator keeps beside it.
// The word is zero for a block that is free, or was allocated while nobody watched.
class Note {
 public:
  enum Flag : uint64_t {
    kInset = 1 << 0,    // The block begins with an alloc::Inset.
    kCounted = 1 << 1,  // It is in the ledger.

    // The leak checker's.
    kArray = 1 << 2,     // From new[].
    kIgnored = 1 << 3,   // By IgnoreObject.
    kForgiven = 1 << 4,  // By a Disabler, or by the mode of checking.
    kReached = 1 << 5,   // This and the next are set only during a check.
    kIndirect = 1 << 6,
  };

  // The leak checker's measure of when the block was allocated.
  using Epoch = uint16_t;

  Note(const alloc::Block& block, const alloc::Allocation& allocation, StackId stack)
      : bits_(uint64_t{stack} << kStackShift |
              (allocation.pointer == block.start ? (block.size - allocation.size) << kSlackShift
                                                 : kInset)) {}

  static Note Load(uint64_t* word) {
    return Note(word != nullptr ? std::atomic_ref(*word).load(std::memory_order_relaxed) : 0);
  }
  void Store(uint64_t* word) const {
    std::atomic_ref(*word).store(bits_, std::memory_order_relaxed);
  }
  static void Erase(uint64_t* word) { Note(0).Store(word); }

  // Changes a note that the block's owner may be erasing.
  template <typename Function>
  static void Update(uint64_t* word, Function change) {
    uint64_t old = Load(word).bits_;
    while (old != 0 &&
           !std::atomic_ref(*word).compare_exchange_weak(old, change(Note(old)).bits_)) {
    }
  }

  explicit operator bool() const { return bits_ != 0; }
  bool HasAny(uint64_t flags) const { return (bits_ & flags) != 0; }
  Note With(uint64_t flags) const { return Note(bits_ | flags); }
  Note Without(uint64_t flags) const { return Note(bits_ & ~flags); }
  Note WithEpoch(Epoch epoch) const {
    return Without(uint64_t{UINT16_MAX} << kEpochShift).With(uint64_t{epoch} << kEpochShift);
  }

  Epoch epoch() const { return static_cast<Epoch>(bits_ >> kEpochShift); }
  StackId stack() const { return bits_ >> kStackShift; }

  // The bytes that the program asked for.
  std::span<const char> Contents(const alloc::Block& block) const {
    const auto* start = static_cast<const char*>(block.start);
    if (!HasAny(kInset)) [[likely]] {
      return {start, block.size - (bits_ >> kSlackShift) % alloc::kSlackEnd};
    }
    // The program may have written over it.
    const auto& inset = *static_cast<const alloc::Inset*>(block.start);
    const size_t offset = std::min(inset.offset, block.size);
    return {start + offset, std::min(inset.size, block.size - offset)};
  }

 private:
  static constexpr int kEpochShift = 7;
  static constexpr int kSlackShift = kEpochShift + 16;
  static constexpr int kStackShift = 64 - kStackIdBits;
  static_assert(alloc::kSlackEnd == size_t{1} << (kStackShift - kSlackShift));

  explicit Note(uint64_t bits) : bits_(bits) {}

  uint64_t bits_;
};

// Visits each block that has a note. The allocator must be locked.
template <typename Visitor>
void ForEachNotedBlock(Visitor visit) {
  alloc::ForEachNotedBlock(
      [](const alloc::Block& block, void* context) { (*static_cast<Visitor*>(context))(block); },
      &visit);
}

}  // namespace tally::heap
