#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "lib/base/memory.h"

namespace tally {

// Spreads the bits of one word, such as an address, over all 64.
constexpr uint64_t HashWord(uint64_t word) {
  word *= 0x9e3779b97f4a7c15;
  return word ^ word >> 32;
}

// A hash set of objects that live elsewhere. It never calls malloc, needs no constructor, and is
// usable after any prefix of an update (see SignalSafeLock). The caller provides the locking.
template <typename T>
class PointerSet {
 public:
  // The object with this hash that `matches` accepts, or null.
  template <typename Predicate>
  T* Find(uint64_t hash, Predicate matches) const {
    if (table_ == nullptr) return nullptr;
    for (size_t at = hash;; ++at) {
      const Slot& slot = table_->At(at);
      if (slot.object == nullptr) return nullptr;
      if (slot.hash == hash && matches(*slot.object)) return slot.object;
    }
  }

  // False if `object` is null or there is no memory.
  bool Insert(uint64_t hash, T* object) {
    if (object == nullptr || (size() >= capacity() / 2 && !Grow())) return false;
    table_->Place({hash, object});
    return true;
  }

  // `object` must be in the set, under `hash`.
  void Erase(uint64_t hash, const T* object) {
    size_t hole = hash;
    while (table_->At(hole).object != object) ++hole;
    for (size_t at = hole + 1; table_->At(at).object != nullptr; ++at) {
      const size_t displacement = (at - table_->At(at).hash) & table_->mask;
      if (displacement < at - hole) continue;
      table_->At(hole) = table_->At(at);
      hole = at;
    }
    table_->At(hole).object = nullptr;
    --table_->size;
  }

  template <typename Visitor>
  void ForEach(Visitor visit) const {
    for (size_t at = 0; at < capacity(); ++at) {
      if (T* object = table_->At(at).object) visit(*object);
    }
  }

  void Clear() { Replace(nullptr); }
  size_t size() const { return table_ != nullptr ? table_->size : 0; }

 private:
  struct Slot {
    uint64_t hash;
    T* object;
  };

  // The slots follow it in memory.
  struct Table {
    size_t mask;
    size_t size;

    static size_t Bytes(size_t capacity) { return sizeof(Table) + capacity * sizeof(Slot); }
    Slot& At(size_t position) { return reinterpret_cast<Slot*>(this + 1)[position & mask]; }
    void Place(const Slot& slot) {
      size_t at = slot.hash;
      while (At(at).object != nullptr) ++at;
      ++size;
      At(at).hash = slot.hash;
      std::atomic_thread_fence(std::memory_order_release);
      At(at).object = slot.object;
    }
  };

  size_t capacity() const { return table_ != nullptr ? table_->mask + 1 : 0; }

  bool Grow() {
    const size_t larger = table_ != nullptr ? capacity() * 2 : 128;
    auto* fresh = static_cast<Table*>(MapPages(Table::Bytes(larger)));
    if (fresh == nullptr) return false;
    fresh->mask = larger - 1;
    for (size_t at = 0; at < capacity(); ++at) {
      if (table_->At(at).object != nullptr) fresh->Place(table_->At(at));
    }
    Replace(fresh);
    return true;
  }

  void Replace(Table* fresh) {
    Table* const old = table_;
    const size_t old_bytes = Table::Bytes(capacity());
    std::atomic_thread_fence(std::memory_order_release);
    table_ = fresh;
    if (old != nullptr) UnmapPages(old, old_bytes);
  }

  Table* table_ = nullptr;
};

}  // namespace tally
