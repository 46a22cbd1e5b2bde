#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "lib/base/lock.h"
#include "lib/calls/counter_list.h"
#include "lib/calls/edge.h"

namespace tally {

struct CallPath;
struct Durations;

// The fast path compares a key's words in this order, and expects them to match.
template <typename Key>
[[gnu::always_inline]] inline bool HaveSameCall(const Key& a, const Key& b) {
  return __builtin_expect(a.site == b.site, 1) && __builtin_expect(a.call_site == b.call_site, 1) &&
         __builtin_expect(a.callee == b.callee, 1);
}

// What the enter hook knows without walking the stack.
//
// Such a key is added only after a walk has shown that the top of the shadow stack is the caller.
// So a hit proves it again: after longjmp, an exception or a switch of stacks, the distance
// differs.
struct ProvingKey {
  uintptr_t Sum() const { return site + 2 * call_site + caller + distance; }
  [[gnu::always_inline]] bool operator==(const ProvingKey& other) const {
    return HaveSameCall(*this, other) && __builtin_expect(caller == other.caller, 1) &&
           __builtin_expect(distance == other.distance, 1);
  }

  uintptr_t site;
  uintptr_t call_site;
  uintptr_t callee;
  uintptr_t caller;    // The callee of the top frame.
  uintptr_t distance;  // From the callee's stack pointer up to that frame's.
};

// The same with the top frame's whole path, which implies its callee.
struct PathKey {
  uintptr_t Sum() const { return site + 2 * call_site + caller_path + distance; }
  [[gnu::always_inline]] bool operator==(const PathKey& other) const {
    return HaveSameCall(*this, other) && __builtin_expect(caller_path == other.caller_path, 1) &&
           __builtin_expect(distance == other.distance, 1);
  }

  uintptr_t site;
  uintptr_t call_site;
  uintptr_t callee;
  uint64_t caller_path;
  uintptr_t distance;
};

// For a call whose caller has been found in another way. It proves nothing.
struct PlainKey {
  uintptr_t Sum() const { return site + 2 * call_site + caller + outer_return; }
  bool operator==(const PlainKey&) const = default;

  uintptr_t site;
  uintptr_t call_site;
  uintptr_t callee;
  uintptr_t caller;
  uintptr_t outer_return;  // Into the caller, from uninstrumented code; 0 if there is none.
};

// What counting alone never reads.
struct EntryInfo {
  Edge edge;
  Durations* durations = nullptr;  // Of the callee, if calls are timed.
  const CallPath* path = nullptr;  // If the calls count for a path too.
  uint64_t collected = 0;
  bool is_unloadable = false;  // Its key's addresses may come to mean other code.
};

// One thread's values by the place of a call.
//
// Invariants:
//  - Only that thread adds entries and changes their values, each in one step that its own signal
//    handlers cannot split. It finds them without a lock, and any thread visits them without one.
//  - Entries never move, and no index is freed, so an interrupted Find can go on. At worst it
//  misses.
//  - The index changes only under the thread's lock.
template <typename Key, typename Value>
class CallTable {
 public:
  using Guard = SignalSafeLock::Guard;

  struct alignas(64) Entry {
    Key key;
    Value value;
    Entry* next;
    EntryInfo* info;
  };

  [[gnu::always_inline]] Entry* Find(const Key& key) const {
    // The head of the chain is tested apart, so that the usual hit takes no jump.
    Entry* entry = SlotFor(key);
    if (entry == nullptr || entry->key == key) return entry;
    do {
      entry = entry->next;
    } while (entry != nullptr && !(entry->key == key));
    return entry;
  }

  // A library that is loaded again gets the entries that it had. While one is being unloaded, Find
  // must not see an entry that is unloadable. Null if there is no memory.
  Entry* FindOrAdd(const Key& key, const EntryInfo& info, Value first, bool is_unloading,
                   const Guard&) {
    if (Entry* known = Find(key)) return known;
    if (!MakeRoomInIndex()) return nullptr;
    if (!info.is_unloadable) return Index(Add(key, info, first));
    const uint64_t hash = HashWord(info.edge.Hash() + key.Sum());
    Unloadable* known = unloadables_.Find(hash, [&](const Unloadable& other) {
      return other.entry->key == key && other.entry->info->edge == info.edge;
    });
    if (known == nullptr) {
      known = NewForever<Unloadable>(Add(key, info, first), nullptr);
      if (known == nullptr || known->entry == nullptr) return nullptr;
      unloadables_.Insert(hash, known);
    }
    if (is_unloading) return known->entry;
    known->next_in_index = std::exchange(unloadables_in_index_, known);
    return Index(known->entry);
  }

  // Takes the unloadable entries out of the index, since another library may take their addresses.
  void HideUnloadable(const Guard&) {
    for (; unloadables_in_index_ != nullptr; --indexed_) {
      Entry* entry =
          std::exchange(unloadables_in_index_, unloadables_in_index_->next_in_index)->entry;
      Entry** link = &SlotFor(entry->key);
      while (*link != nullptr && *link != entry) link = &(*link)->next;
      if (*link != nullptr) __atomic_store_n(link, entry->next, __ATOMIC_RELAXED);
    }
  }

  // Calls `visit(entry, info)`.
  template <typename Visitor>
  void ForEach(Visitor visit) {
    entries_.ForEach(visit);
  }

 private:
  struct Unloadable {
    Entry* entry;
    Unloadable* next_in_index;
  };

  // The mask is read first, since a signal handler may make the index larger in between.
  [[gnu::always_inline]] Entry*& SlotFor(const Key& key) const {
    const uintptr_t offset = key.Sum() * 0x61c88647 >> 21 & offset_mask_;
    std::atomic_signal_fence(std::memory_order_acquire);
    uintptr_t address = offset + reinterpret_cast<uintptr_t>(slots_);
    asm("" : "+r"(address));  // Adding in place spares the enter hook a register to save.
    return *reinterpret_cast<Entry**>(address);
  }

  Entry* Add(const Key& key, const EntryInfo& info, Value first) {
    return entries_.Add(info, [&](EntryInfo& own) { return Entry{key, first, nullptr, &own}; });
  }

  Entry* Index(Entry* entry) {
    if (entry == nullptr) return nullptr;
    ++indexed_;
    entry->next = std::exchange(SlotFor(entry->key), entry);
    return entry;
  }

  bool MakeRoomInIndex() {
    constexpr size_t kSlotsForEachEntry = 8;  // Short chains matter more than a slot's 8 bytes.
    const size_t slots = offset_mask_ / sizeof(void*) + 1;
    if ((indexed_ + 1) * kSlotsForEachEntry <= slots) return true;
    const size_t more_slots = std::max<size_t>(2 * slots, 128);
    auto* larger = NewArrayForever<Entry*>(more_slots);
    if (larger == nullptr) return false;
    Entry** old = std::exchange(slots_, larger);
    offset_mask_ = (more_slots - 1) * sizeof(void*);
    indexed_ = 0;
    for (size_t at = 0; at < slots; ++at) {
      for (Entry* entry = old[at]; entry != nullptr;) Index(std::exchange(entry, entry->next));
    }
    return true;
  }

  static inline constinit Entry* no_entry_ = nullptr;

  Entry** slots_ = &no_entry_;
  uintptr_t offset_mask_ = 0;  // In bytes.
  size_t indexed_ = 0;
  CounterList<Entry, EntryInfo> entries_;
  PointerSet<Unloadable> unloadables_;
  Unloadable* unloadables_in_index_ = nullptr;
};

}  // namespace tally
