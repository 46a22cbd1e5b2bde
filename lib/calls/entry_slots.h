#pragma once

#include "lib/base/threads.h"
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
};

}  // namespace tally::plugin
