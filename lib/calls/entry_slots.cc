#include "lib/calls/entry_slots.h"

#include "lib/base/cpu.h"
#include "lib/calls/counter_list.h"
#include "lib/calls/ended_threads.h"
#include "lib/calls/fast_counters.h"
#include "lib/calls/losses.h"

namespace tally::plugin {
namespace {

using Guard = SignalSafeLock::Guard;

constexpr size_t kFirstSlots = 256;

// So few are in use, since compiled code looks only at the first slot that a key leads to.
constexpr size_t kSlotsPerKey = 16;

// It keeps a search going, and no key has it.
constexpr uint64_t kHidden = 1;

constinit abi::Slot no_slot = {};
constinit thread_local EntrySlots* own = nullptr;

}  // namespace

constinit thread_local abi::ThreadWords thread_words = {0, &no_slot, 0, {}};

void EntrySlots::Count(uint64_t key, const Meaning& meaning) {
  abi::Slot* slot = FindOwn(key);
  if (slot == nullptr) {
    EntrySlots* slots = Attach();
    if (slots != nullptr) slot = slots->Add(key, meaning, Guard(slots->lock_));
  }
  if (slot == nullptr) return losses::Add(Loss::kNoMemory);
  cpu::Add(slot->calls, 1);
}

LastWalk* EntrySlots::NewLastWalk() {
  EntrySlots* slots = Attach();
  return slots != nullptr ? &(slots->last_walk_ = {}) : nullptr;
}

EntrySlots* EntrySlots::Attach() {
  if (own != nullptr) return own;
  const ThreadListGuard guard;
  Thread* thread = Thread::Attach(guard);
  fast::AttachNewThread(guard);
  return own = thread != nullptr ? thread->GetOrMake<EntrySlots>(guard) : nullptr;
}

abi::Slot* EntrySlots::Add(uint64_t key, const Meaning& meaning, const Guard&) {
  if (used_ * kSlotsPerKey >= slots_.size() && !Grow()) return nullptr;
  Publish();
  size_t at = IndexOf(key) % slots_.size();
  while (infos_[at] != nullptr && (infos_[at]->key != key || infos_[at]->meaning != meaning)) {
    at = (at + 1) % slots_.size();
  }
  if (infos_[at] == nullptr) {
    infos_[at] = NewForever<Info>(&slots_[at], key, meaning, uint64_t{0}, newest_.load());
    if (infos_[at] == nullptr) return nullptr;
    newest_ = infos_[at];
    ++used_;
  }
  __atomic_store_n(&slots_[at].key, key, __ATOMIC_RELAXED);
  return &slots_[at];
}

// The new table begins empty, so the calls that are frequent by now get the first slots.
bool EntrySlots::Grow() {
  const size_t size = slots_.empty() ? kFirstSlots : 4 * slots_.size();
  auto* slots = static_cast<abi::Slot*>(AllocateForever(size * sizeof(abi::Slot), 64));
  auto* infos = NewArrayForever<Info*>(size);
  if (slots == nullptr || infos == nullptr) return false;
  slots_ = {slots, size};
  infos_ = infos;
  used_ = 0;
  return true;
}

void EntrySlots::Publish() const {
  thread_words.slots = slots_.data();
  thread_words.slot_mask = slots_.size_bytes() - sizeof(abi::Slot);
}

void EntrySlots::HideUnloadable() {
  Thread::ForEachPart<EntrySlots>([](EntrySlots& slots) {
    const Guard guard(slots.lock_);
    for (const Info* info = slots.newest_; info != nullptr; info = info->older) {
      if (info->meaning.is_unloadable)
        __atomic_store_n(&info->slot->key, kHidden, __ATOMIC_RELAXED);
    }
  });
}

void EntrySlots::CollectAll(CallTotals* totals) {
  Thread::ForEachUnlocked([&](Thread& thread) {
    if (auto* slots = thread.Get<EntrySlots>()) slots->Collect(totals, thread.ReadName());
  });
}

void EntrySlots::OnEnded(Thread& thread, const ThreadListGuard& guard) {
  Collect(ended_threads::Totals(guard), thread.name());
}

void EntrySlots::Collect(CallTotals* totals, const char* thread) {
  for (Info* info = newest_; info != nullptr; info = info->older) {
    const uint64_t calls = TakeNew(info->slot->calls, info->collected);
    const UnitTable::Entry* entry = info->meaning.entry;
    if (calls == 0 || totals == nullptr || entry == nullptr) continue;
    AddCalls(info->meaning.caller, *entry->function, calls, thread, *totals);
    AddCalls(entry->terms, calls, thread, *totals);
  }
}

}  // namespace tally::plugin
