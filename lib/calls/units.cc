#include "lib/calls/units.h"

#include "lib/base/arena.h"
#include "lib/base/cpu.h"
#include "lib/base/log.h"
#include "lib/base/modules.h"
#include "lib/calls/fast_sites.h"
#include "lib/calls/losses.h"

namespace tally::plugin {
namespace {

using Guard = SignalSafeLock::Guard;

constexpr size_t kSitesPerBucket = 1024;

// By the stable address of the abi::Unit. Readers walk the lists without the lock.
struct Known {
  uintptr_t address;
  const Unit* unit;  // Null if it was refused.
  uintptr_t counters;
  const Known* next;
};
constinit std::atomic<const Known*> known[1024] = {};
constinit std::atomic<const Unit*> first = nullptr;

constinit SignalSafeLock lock;
constinit PointerSet<const Unit> by_sites;
constinit Range discard;  // Counters for refused units, which nothing reads.

std::atomic<const Known*>& KnownNear(uintptr_t address) {
  return known[HashWord(address) % std::size(known)];
}

const Known* FindKnown(uintptr_t address) {
  const Known* each = KnownNear(address);
  while (each != nullptr && each->address != address) each = each->next;
  return each;
}

void ReportVersion(const abi::Unit& unit, const Module& module) {
  static constinit bool reported = false;
  if (std::exchange(reported, true)) return;
  LogLine() << "tallyprof: '" << module.path << "' has call tables of version " << unit.version
            << ", but this libprofiler takes version " << abi::kVersion
            << ": its calls are not counted until it is rebuilt with this tallyprof-cc";
}

const Unit* Read(const abi::Unit& unit, const Module& module, const Guard& guard) {
  if (unit.version != abi::kVersion) {
    ReportVersion(unit, module);
    return nullptr;
  }
  const auto table = ReadUnitTable({unit.table, unit.table_bytes}, guard);
  if (!table || table->counters.size() != unit.counter_count) return nullptr;
  const uintptr_t counters = fast::Reserve(unit.counter_count);
  const uintptr_t sites = reinterpret_cast<uintptr_t>(unit.sites) + module.stable_shift;
  auto* read = NewForever<Unit>(*table, counters, Range{sites, sites + table->sites.size()},
                                unit.flags, !module.permanent, first.load());
  if (counters == 0 || read == nullptr) return nullptr;
  for (uintptr_t at = sites / kSitesPerBucket; at * kSitesPerBucket < read->sites.end; ++at) {
    if (!by_sites.Insert(HashWord(at), read)) return nullptr;
  }
  first = read;
  return read;
}

// If the pool is full, any of its counters will do: the loss is reported either way.
uintptr_t CountersToDiscard(size_t count, const Guard&) {
  if (count * sizeof(uint64_t) <= discard.size() && discard.start != 0) return discard.start;
  const uintptr_t start = fast::Reserve(count);
  if (start != 0) discard = {start, start + count * sizeof(uint64_t)};
  return start != 0 ? start : fast::CounterRanges()[1].start;
}

void MoveScratch(abi::Unit& unit, uintptr_t counters) {
  for (size_t at = 0; at < unit.counter_count; ++at) {
    if (unit.scratch[at] == 0) continue;
    cpu::Add(reinterpret_cast<uint64_t*>(counters)[at], std::exchange(unit.scratch[at], 0));
  }
}

}  // namespace

const Unit* Register(abi::Unit& unit) {
  const Module* module = FindModuleOfRunningCode(reinterpret_cast<uintptr_t>(&unit));
  if (module == nullptr) return nullptr;
  const uintptr_t address = reinterpret_cast<uintptr_t>(&unit) + module->stable_shift;
  const Known* found = FindKnown(address);
  if (found == nullptr || __atomic_load_n(&unit.counters, __ATOMIC_ACQUIRE) != found->counters) {
    const Guard guard(lock);
    if ((found = FindKnown(address)) == nullptr) {
      const Unit* read = Read(unit, *module, guard);
      const uintptr_t counters =
          read != nullptr ? read->counters : CountersToDiscard(unit.counter_count, guard);
      found = NewForever<Known>(address, read, counters, KnownNear(address).load());
      if (found == nullptr || counters == 0) return nullptr;
      KnownNear(address) = found;
    }
    if (found->unit != nullptr) MoveScratch(unit, found->counters);
    __atomic_store_n(&unit.counters, found->counters, __ATOMIC_RELEASE);
    const uintptr_t offset = reinterpret_cast<uintptr_t>(&thread_words) - cpu::ThreadPointer();
    if (found->unit != nullptr) __atomic_store_n(&unit.words_offset, offset, __ATOMIC_RELEASE);
  }
  return found->unit;
}

const Unit* FirstUnit() { return first; }

const UnitTable::Site* FindSite(uintptr_t address) {
  const Guard guard(lock);
  const Unit* unit = by_sites.Find(HashWord(address / kSitesPerBucket),
                                   [&](const Unit& each) { return each.sites.Contains(address); });
  return unit != nullptr ? &unit->table.sites[address - unit->sites.start] : nullptr;
}

void AddCalls(std::span<const UnitTable::Term> terms, uint64_t count, const char* thread,
              CallTotals& totals) {
  for (const auto& [edge, times] : terms) {
    AddCalls(edge->site->AsCaller(), *edge->callee, count * times, thread, totals);
  }
}

void AddCalls(uintptr_t caller, const Place& callee, uint64_t count, const char* thread,
              CallTotals& totals) {
  if (caller == kInnerCaller) return;
  totals.AddCalls({callee.AsFrame(), caller, 0, 0, 0, Edge::Kind::kCompiled}, thread, count);
}

}  // namespace tally::plugin
