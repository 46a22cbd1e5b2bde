#include "lib/calls/fast_sites.h"

#include <algorithm>

#include "lib/base/cpu.h"
#include "lib/base/modules.h"
#include "lib/base/pointer_set.h"
#include "lib/base/touched_pages.h"
#include "lib/calls/dispatch.h"
#include "lib/calls/totals.h"
#include "lib/unwind/rule_cache.h"

namespace tally::fast {
namespace {

// Sites of libraries that have run. The calls of any more are reported as lost.
constexpr size_t kPoolSites = size_t{1} << 21;
constexpr size_t kPoolBytes = kPoolSites * sizeof(uint64_t);

struct Host {
  uintptr_t start;
  bool has_site;
};

constinit std::atomic<bool> in_use = false;
constinit bool program_has_sites = false;
constinit Range ranges[2] = {};
constinit std::span<Site> program_sites;
constinit std::span<Site> library_sites;
constinit PointerSet<const Site> unloadable_sites;
constinit PointerSet<Host> hosts;

Range& program_range = ranges[0];
Range& pool = ranges[1];

// A mirror spans both ranges, so the pool must be near the program: just below it if there is room.
void MapPool(const Module& program) {
  const bool is_low = program.start < uintptr_t{1} << 32;
  void* start = MapSparsePages(kPoolBytes, is_low ? cpu::kMapBelow2Gb : 0,
                               is_low ? 0 : program.start - kPoolBytes);
  auto* sites = static_cast<Site*>(MapSparsePages(kPoolSites * sizeof(Site)));
  if (start == nullptr || sites == nullptr) return;
  library_sites = {sites, 0};
  pool = {reinterpret_cast<uintptr_t>(start), reinterpret_cast<uintptr_t>(start) + kPoolBytes};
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

void ReadProgramSites() {
  const Module& program = *FirstModule();
  size_t count = 0;
  ForEachMarker(program, [&](const Marker&) { ++count; });
  Site* sites = NewArrayForever<Site>(count);
  if (sites == nullptr) return totals::AddLost(totals::kNoMemory);
  Site* next = sites;
  ForEachMarker(program, [&](const Marker& marker) {
    *next++ = {marker.description.word.get(), CalleeOf(marker.description), marker.site.get()};
  });
  std::sort(sites, next, [](const Site& a, const Site& b) { return a.counter < b.counter; });
  program_sites = {sites, next};
}

}  // namespace

std::span<const Range, 2> CounterRanges(const StateGuard&) {
  if (!in_use.exchange(true) && FirstModule() != nullptr) MapPool(*FirstModule());
  return ranges;
}

bool IsInUse() { return in_use.load(std::memory_order_relaxed); }
void NoteProgramHasSites() { program_has_sites = true; }

uintptr_t Register(const Stub& stub, const StateGuard& guard) {
  CounterRanges(guard);
  const Module* module = FindModuleOfRunningCode(stub.site());
  if (pool.start == 0 || module == nullptr) return 0;
  const uintptr_t address = stub.site() + module->stable_shift;
  const uintptr_t callee = CalleeOf(stub.description);
  const Site* known = unloadable_sites.Find(HashWord(address), [&](const Site& site) {
    return site.address == address && site.callee == callee;
  });
  if (known != nullptr) return known->counter;
  const size_t index = library_sites.size();
  if (index == kPoolSites) return 0;
  Site& site =
      library_sites.data()[index] = {pool.start + index * sizeof(uint64_t), callee, address};
  library_sites = {library_sites.data(), index + 1};
  if (!module->permanent) unloadable_sites.Insert(HashWord(address), &site);
  return site.counter;
}

std::span<const Site> ProgramSites(const StateGuard&) {
  if (program_has_sites && program_sites.data() == nullptr && pool.start != 0) ReadProgramSites();
  return program_sites;
}

std::span<const Site> LibrarySites(const StateGuard&) { return library_sites; }

bool IsInFastFunction(uintptr_t return_address, const StateGuard& guard) {
  const FrameRule* rule = RuleCache::ForReturnAddress(return_address);
  if (rule == nullptr) return false;
  const uintptr_t start = StableAddress(rule->function_start);
  const Host* known =
      hosts.Find(HashWord(start), [&](const Host& host) { return host.start == start; });
  if (known != nullptr) return known->has_site;
  const auto is_inside = [&](const Site& site) {
    return site.address - start < rule->function_end - rule->function_start;
  };
  const std::span<const Site> own = ProgramSites(guard);
  const bool has_site = std::any_of(own.begin(), own.end(), is_inside) ||
                        std::any_of(library_sites.begin(), library_sites.end(), is_inside);
  hosts.Insert(HashWord(start), NewForever<Host>(start, has_site));
  return has_site;
}

}  // namespace tally::fast
