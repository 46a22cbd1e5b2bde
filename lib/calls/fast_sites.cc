#include "lib/calls/fast_sites.h"

#include <algorithm>

#include "lib/base/arena.h"
#include "lib/base/cpu.h"
#include "lib/base/lock.h"
#include "lib/base/modules.h"
#include "lib/base/pointer_set.h"
#include "lib/base/sparse_pages.h"
#include "lib/calls/dispatch.h"
#include "lib/calls/losses.h"
#include "lib/unwind/frame_entries.h"
#include "lib/unwind/rule_cache.h"

namespace tally::fast {
namespace {

// Libraries' sites fill the pool from below, and plugins' units from above. The calls of any more
// are reported as lost.
constexpr size_t kPoolSites = size_t{1} << 21;
constexpr size_t kPoolSitesForUnits = size_t{1} << 23;

using Guard = SignalSafeLock::Guard;

// A function as the unwind data has it, with all that was inlined into it.
struct Host {
  uintptr_t start;  // A stable address.
  bool has_site;
};

constinit std::atomic<bool> in_use = false;  // The ranges are fixed by then.
constinit std::atomic<bool> program_has_sites = false;
constinit Range ranges[2] = {};
constinit std::atomic<const std::span<const Site>*> program_sites = nullptr;
constinit Site* library_sites = nullptr;
constinit std::atomic<size_t> library_site_count = 0;
constinit size_t reserved = 0;

// Sites are read without it.
constinit SignalSafeLock lock;
constinit PointerSet<const Site> unloadable_sites;
constinit PointerSet<Host> hosts;

Range& program_range = ranges[0];
Range& pool = ranges[1];

// A mirror spans both ranges, so the pool must be near the program: just below it if there is room.
void MapPool(const Module& program, size_t counters) {
  const size_t bytes = counters * sizeof(uint64_t);
  const bool is_low = program.start < uintptr_t{1} << 32;
  void* start =
      MapSparsePages(bytes, is_low ? cpu::kMapBelow2Gb : 0, is_low ? 0 : program.start - bytes);
  auto* sites = static_cast<Site*>(MapSparsePages(kPoolSites * sizeof(Site)));
  if (start == nullptr || sites == nullptr) return;
  library_sites = sites;
  pool = Range::Of(start, bytes);
  if (!cpu::kHasFastCounts) {  // The pool may then be anywhere.
    program_range = {pool.end, pool.end};
    return;
  }
  program_range = {program.end, program.end};
  for (const auto& segment : program.segments) {
    if (segment.p_type != PT_LOAD || segment.p_memsz == segment.p_filesz) continue;
    const uintptr_t zeroed = program.bias + segment.p_vaddr + segment.p_filesz;
    program_range.start = std::min(program_range.start, AlignDown(zeroed, PageSize()));
  }
}

uintptr_t CalleeOf(const Description& description) {
  const uintptr_t entry = description.got_entry.get();
  return StableAddress(BehindDispatchStub(*reinterpret_cast<const uintptr_t*>(entry)));
}

template <typename Visitor>
void ForEachMarker(const Module& program, Visitor visit) {
  for (const auto& segment : program.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const char* start = reinterpret_cast<const char*>(program.bias + segment.p_vaddr);
    const char* end = start + segment.p_filesz;
    for (const char* at = start; at + sizeof(Marker) <= end; ++at) {
      at = static_cast<const char*>(
          memmem(at, end - at, Marker::kMagic.data(), Marker::kMagic.size()));
      if (at == nullptr || at + sizeof(Marker) > end) break;
      // The same bytes may stand in other code, but not with a counter and an entry to go with
      // them.
      const auto& marker = *reinterpret_cast<const Marker*>(at);
      const uintptr_t word = marker.description.word.get();
      const uintptr_t entry = marker.description.got_entry.get();
      if (marker.version == kAbiVersion && word >= program_range.start &&
          word < program_range.end && entry >= program.start && entry < program.end) {
        visit(marker);
      }
    }
  }
}

// Null if there is no memory.
const std::span<const Site>* ReadProgramSites() {
  const Module& program = *FirstModule();
  size_t count = 0;
  ForEachMarker(program, [&](const Marker&) { ++count; });
  Site* sites = NewArrayForever<Site>(count);
  if (sites == nullptr) return nullptr;
  Site* next = sites;
  ForEachMarker(program, [&](const Marker& marker) {
    *next++ = {marker.description.word.get(), CalleeOf(marker.description), marker.site.get()};
  });
  std::sort(sites, next, [](const Site& a, const Site& b) { return a.counter < b.counter; });
  return NewForever<std::span<const Site>>(sites, next);
}

Host* FindHost(uintptr_t start, const Guard&) {
  return hosts.Find(HashWord(start), [&](const Host& host) { return host.start == start; });
}

void NoteHost(uintptr_t start, bool has_site, const Guard& guard) {
  if (Host* known = FindHost(start, guard)) {
    known->has_site |= has_site;
  } else {
    hosts.Insert(HashWord(start), NewForever<Host>(start, has_site));
  }
}

void SetUp(size_t counters) {
  if (in_use) return;
  const Guard guard(lock);
  if (!in_use && FirstModule() != nullptr) MapPool(*FirstModule(), counters);
  in_use = true;
}

size_t FreeCounters(const Guard&) {
  return pool.size() / sizeof(uint64_t) - library_site_count - reserved;
}

}  // namespace

std::span<const Range, 2> CounterRanges() {
  SetUp(kPoolSites);
  return ranges;
}

uintptr_t Reserve(size_t counters) {
  SetUp(kPoolSitesForUnits);
  const Guard guard(lock);
  if (counters > FreeCounters(guard)) return 0;
  reserved += counters;
  return pool.end - reserved * sizeof(uint64_t);
}

bool IsInUse() { return in_use; }
bool HasSites() { return program_has_sites || library_site_count != 0; }
void NoteProgramHasSites() { program_has_sites = true; }

uintptr_t Register(const Stub& stub) {
  CounterRanges();
  const Module* module = FindModuleOfRunningCode(stub.site());
  if (pool.start == 0 || module == nullptr) return 0;
  const uintptr_t address = stub.site() + module->stable_shift;
  const uintptr_t callee = CalleeOf(stub.description);
  const Guard guard(lock);
  const Site* known = unloadable_sites.Find(HashWord(address), [&](const Site& site) {
    return site.address == address && site.callee == callee;
  });
  if (known != nullptr) return known->counter;
  const size_t index = library_site_count;
  if (index == kPoolSites || FreeCounters(guard) == 0) return 0;
  Site& site = library_sites[index] = {pool.start + index * sizeof(uint64_t), callee, address};
  library_site_count = index + 1;
  if (!module->permanent) unloadable_sites.Insert(HashWord(address), &site);
  if (const auto host = dwarf::FindDescription(*module, stub.site())) {
    NoteHost(host->start + module->stable_shift, true, guard);
  }
  return site.counter;
}

// Without the lock, since the first call is slow. Two that come at once both do the work.
std::span<const Site> ProgramSites() {
  if (program_sites == nullptr && program_has_sites && pool.start != 0) {
    if (const auto* sites = ReadProgramSites()) {
      program_sites = sites;
    } else {
      losses::Add(Loss::kNoMemory);
    }
  }
  return program_sites != nullptr ? *program_sites : std::span<const Site>();
}

std::span<const Site> LibrarySites() {
  const size_t count = library_site_count;
  return {library_sites, count};
}

// A library's function that is running has passed its first site, and so is known.
bool IsInFastFunction(uintptr_t return_address) {
  const FrameRule* rule = RuleCache::ForReturnAddress(return_address);
  if (rule == nullptr) return false;
  const uintptr_t start = StableAddress(rule->function_start);
  const std::span<const Site> own = ProgramSites();
  const Guard guard(lock);
  if (const Host* known = FindHost(start, guard)) return known->has_site;
  const bool has_site = std::any_of(own.begin(), own.end(), [&](const Site& site) {
    return site.address - start < rule->function_end - rule->function_start;
  });
  NoteHost(start, has_site, guard);
  return has_site;
}

}  // namespace tally::fast
