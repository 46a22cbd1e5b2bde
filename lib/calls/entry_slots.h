#pragma once

#include "lib/base/threads.h"
#include "lib/calls/callbacks.h"
#include "lib/calls/units.h"

namespace tally::plugin {

// One thread's counts of the entries that a plugin's code makes, by caller.
//
// The code finds a slot by its key alone, and may be interrupted between finding and counting. So a
// slot never changes its meaning, and a table that has been outgrown is still read.
class EntrySlots final : public ThreadPart {
 public:
  struct Meaning {
    bool operator==(const Meaning&) const = default;

    const UnitTable::Entry* entry;  // Null if nothing is counted.
    uintptr_t caller;               // As in a CallSample.
    bool is_unloadable;             // Another library may come to have the same key.
  };

  // Counts one call on the calling thread, by the slot with this key, which is added if need be.
  static void Count(uint64_t key, const Meaning& meaning);

  // For a call whose caller the code's own key does not tell.
  [[gnu::always_inline]] static uint64_t KeyOf(const UnitTable::Entry* entry, uintptr_t caller) {
    return HashWord(HashWord(reinterpret_cast<uintptr_t>(entry)) + caller) | 2;
  }

  // Null if the calling thread has none.
  [[gnu::always_inline]] static abi::Slot* FindOwn(uint64_t key) {
    const volatile abi::ThreadWords& words = thread_words;
    const size_t mask = IndexOf(words.slot_mask);
    abi::Slot* slots = words.slots;
    for (size_t at = IndexOf(key);; ++at) {
      const uint64_t held = __atomic_load_n(&slots[at & mask].key, __ATOMIC_RELAXED);
      if (held == key) return &slots[at & mask];
      if (held == 0) return nullptr;
    }
  }

  // For the calling thread, and as long as that lives. Null if there is no memory.
  static LastWalk* NewLastWalk();

  // Moves all threads' calls since the last time into `totals`, or drops them if that is null.
  static void CollectAll(CallTotals* totals);

  // After the unloading of a library.
  static void HideUnloadable();

  void OnEnded(Thread& thread, const ThreadListGuard& guard) override;

 private:
  struct Info {
    abi::Slot* slot;
    uint64_t key;
    Meaning meaning;
    uint64_t collected;
    Info* older;
  };

  static size_t IndexOf(uint64_t key) { return key / sizeof(abi::Slot); }
  static EntrySlots* Attach();
  abi::Slot* Add(uint64_t key, const Meaning& meaning, const SignalSafeLock::Guard&);
  bool Grow();
  void Publish() const;
  void Collect(CallTotals* totals, const char* thread);

  SignalSafeLock lock_;
  std::span<abi::Slot> slots_;
  Info** infos_ = nullptr;  // Of each slot.
  size_t used_ = 0;
  std::atomic<Info*> newest_ = nullptr;
  LastWalk last_walk_ = {};
};

}  // namespace tally::plugin
