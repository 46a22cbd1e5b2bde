#include "lib/calls/call_table.h"

#include <algorithm>

#include "lib/base/modules.h"
#include "lib/calls/dispatch.h"
#include "lib/calls/path_table.h"

namespace tally {
namespace {

// Short chains matter more than the 8 bytes of a slot.
constexpr size_t kSlotsForEachCounter = 8;

constinit int unloads_in_progress = 0;

// Turns current addresses into stable ones, and notes whether any may change its meaning.
struct Stabilizer {
  uintptr_t operator()(uintptr_t address) {
    if (address == 0) return 0;
    const Module* module = FindModuleOfRunningCode(address);
    unloadable |= module == nullptr || !module->permanent;
    return module != nullptr ? address + module->stable_shift : address;
  }

  bool unloadable = false;
};

}  // namespace

constinit CallTable::Counter* CallTable::no_counter_ = nullptr;

CallTable::Counter* CallTable::FindOrAdd(const CallKey& key, bool adjacent, const StateGuard&) {
  const bool has_outer_site = static_cast<intptr_t>(key.distance) > intptr_t{CallKey::kUncached};
  const uintptr_t outer_site = has_outer_site ? key.distance - CallKey::kUncached - 1 : 0;
  Stabilizer stable;
  const Edge edge = {stable(BehindDispatchStub(key.callee)),
                     stable(BehindDispatchStub(key.caller)),
                     stable(key.site - 1),
                     stable(key.call_site - 1),
                     adjacent,
                     stable(outer_site)};
  Counter* counter = SlotFor(key);
  while (counter != nullptr &&
         !(counter->key.site == key.site && counter->key.call_site == key.call_site &&
           counter->key.caller == key.caller && counter->key.distance == key.distance &&
           counter->ledger->edge == edge)) {
    counter = counter->next;
  }
  if (counter == nullptr) counter = Add(key, {edge, nullptr, 0, 0, 0, stable.unloadable});
  if (counter == nullptr) return nullptr;
  counter->key.callee = stable.unloadable && unloads_in_progress > 0 ? 0 : key.callee;
  return counter;
}

void CallTable::AddShortcut(const CallKey& key, const Counter& original, uint64_t path,
                            const StateGuard&) {
  Add(key, {original.ledger->edge, nullptr, path, 0, 0, false});
}

CallTable::Counter* CallTable::Add(const CallKey& key, const Ledger& ledger) {
  if (!MakeRoomInIndex()) return nullptr;
  const auto [counter, own_ledger] = counters_.Add();
  if (counter == nullptr) return nullptr;
  Counter*& slot = SlotFor(key);
  *own_ledger = ledger;
  *counter = {key, 0, slot, own_ledger};
  return slot = counter;
}

bool CallTable::MakeRoomInIndex() {
  const size_t slots = offset_mask_ / sizeof(void*) + 1;
  if ((counters_.size() + 1) * kSlotsForEachCounter <= slots) return true;
  const size_t more_slots = std::max<size_t>(2 * slots, 128);
  auto* larger = NewArrayForever<Counter*>(more_slots);
  if (larger == nullptr) return false;
  slots_ = larger;
  offset_mask_ = (more_slots - 1) * sizeof(void*);
  counters_.ForEach([&](Counter& counter, const Ledger&) {
    counter.next = std::exchange(SlotFor(counter.key), &counter);
  });
  return true;
}

void CallTable::Drain(const char* thread, const StateGuard& guard) {
  counters_.ForEach([&](const Counter& counter, Ledger& ledger) {
    const uint64_t calls = TakeNew(counter.count, ledger.drained);
    if (calls == 0 || thread == nullptr) return;
    totals::Add(ledger.edge, thread, calls, guard);
    if (ledger.path != 0) PathTable::AddToTotals(ledger.path, thread, calls, guard);
  });
}

void CallTable::BeginUnloading(const StateGuard&) { ++unloads_in_progress; }
void CallTable::EndUnloading(const StateGuard&) {
  unloads_in_progress = std::max(unloads_in_progress - 1, 0);
}
void CallTable::ForgetUnloadingAfterFork() { unloads_in_progress = 0; }

void CallTable::HideUnloadable(const StateGuard&) {
  counters_.ForEach([](Counter& counter, const Ledger& ledger) {
    if (ledger.unloadable) __atomic_store_n(&counter.key.callee, 0, __ATOMIC_RELAXED);
  });
}

}  // namespace tally
