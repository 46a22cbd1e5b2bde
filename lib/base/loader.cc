#include "lib/base/loader.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "lib/base/checkers.h"
#include "lib/base/pointer_set.h"
#include "lib/base/readable.h"

#if !__GLIBC_PREREQ(2, 35)
// Weak, since the library may run on a later glibc than it was built on.
struct dl_find_object {
  uint64_t dlfo_flags;
  void* dlfo_map_start;
  void* dlfo_map_end;
  link_map* dlfo_link_map;
  void* dlfo_eh_frame;
  uint64_t reserved[7];
};
extern "C" [[gnu::weak]] int _dl_find_object(void* address, dl_find_object* result);
#endif

namespace tally {
namespace {

// Each is where the list was last found to have an address of its hash. A hint is checked before
// it is used, but one with kPermanent added needs no system call for that.
constexpr uintptr_t kPermanent = 1;
constinit std::atomic<uintptr_t> hints[512] = {};

// The loader of an old static program publishes no list.
constinit char no_name[] = "";
constinit link_map static_program = {0, no_name, nullptr, nullptr, nullptr};
constinit link_map static_vdso = {0, no_name, nullptr, nullptr, &static_program};

const link_map* FirstInList() {
  if (_r_debug.r_map != nullptr) return _r_debug.r_map;
  static_vdso.l_addr = getauxval(AT_SYSINFO_EHDR);
  static_program.l_next = &static_vdso;
  return &static_program;
}

bool IsElf(uintptr_t header) {
  return std::memcmp(reinterpret_cast<void*>(header), ELFMAG, SELFMAG) == 0;
}

bool IsReadableMap(const link_map* map) {
  return IsReadable(reinterpret_cast<uintptr_t>(map), sizeof *map);
}

bool Holds(const LoadedObject& object, uintptr_t address) {
  const Segments segments = object.FindSegments();
  return std::any_of(segments.begin(), segments.end(), [&](const auto& segment) {
    return segment.p_type == PT_LOAD &&
           address - object.map->l_addr - segment.p_vaddr < segment.p_memsz;
  });
}

// For a library that another thread may have unloaded, and whose entry it may have freed.
bool IsLoadedAndHolds(const link_map* map, uintptr_t address) {
  return IsReadableMap(map) && IsReadableMap(map->l_prev) && map->l_prev->l_next == map &&
         IsReadable(map->l_addr) && Holds({map, map->l_addr}, address);
}

// The library that begins nearest below `address`. A walk that meets a change begins again.
const link_map* FindNearestBelow(uintptr_t address) {
  const link_map* nearest = nullptr;
  for (int attempt = 0; attempt < 4; ++attempt) {
    nearest = nullptr;
    bool may_be_freed = false;  // As in IsPermanent. A search of a stack asks thousands of times.
    for (const link_map* map = FirstInList();;) {
      const link_map* next = map->l_next;
      if (next == nullptr) return nearest;
      may_be_freed |= map->l_addr == _r_debug.r_ldbase;
      if ((may_be_freed && !IsReadableMap(next)) || next->l_prev != map) break;
      map = next;
      if (map->l_addr <= address && (nearest == nullptr || map->l_addr >= nearest->l_addr)) {
        nearest = map;
      }
    }
  }
  return nearest;
}

}  // namespace

// The loader lists what it loaded at start-up first, and is itself among those.
bool LoadedObject::IsPermanent() const {
  if (is_program()) return true;
  for (const link_map* known = FirstInList(); known != nullptr; known = known->l_next) {
    if (known == map) return true;
    if (known->l_addr == _r_debug.r_ldbase) break;
  }
  return false;
}

Segments LoadedObject::FindSegments() const {
  if (is_program()) {
    return {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  }
  // For a module with holes, the range that the loader reports is a single segment.
  uintptr_t header = start;
  if (!IsElf(header)) {
    header = map->l_addr;
    if (!IsReadable(header) || !IsElf(header)) return {};
  }
  const auto& elf = *reinterpret_cast<const ElfW(Ehdr)*>(header);
  return {reinterpret_cast<const ElfW(Phdr)*>(header + elf.e_phoff), elf.e_phnum};
}

LoadedObject FindLoadedObject(uintptr_t address) {
#if !__GLIBC_PREREQ(2, 35)
  if (_dl_find_object == nullptr) return SearchLoaderList(address);
#endif
  dl_find_object found;
  if (_dl_find_object(reinterpret_cast<void*>(address), &found) != 0) return {};
  return {found.dlfo_link_map, reinterpret_cast<uintptr_t>(found.dlfo_map_start)};
}

LoadedObject SearchLoaderList(uintptr_t address) {
  // A stack's commonest word, taken for an instruction and for a return address.
  if (address == 0 || address == UINTPTR_MAX) return {};
  const valgrind::Unwatched unwatched;  // The list and the hints are read without a lock.
  if (const LoadedObject program = {FirstInList()}; Holds(program, address)) return program;

  auto& hint = hints[HashWord(address >> 16) % std::size(hints)];
  const uintptr_t hinted = hint.load(std::memory_order_relaxed);
  const auto* map = reinterpret_cast<const link_map*>(hinted & ~kPermanent);
  if (map != nullptr && ((hinted & kPermanent) != 0 ? Holds({map, map->l_addr}, address)
                                                    : IsLoadedAndHolds(map, address))) {
    return {map, map->l_addr};
  }
  map = FindNearestBelow(address);
  if (map == nullptr || !IsLoadedAndHolds(map, address)) return {};
  const LoadedObject object = {map, map->l_addr};
  hint.store(reinterpret_cast<uintptr_t>(map) | (object.IsPermanent() ? kPermanent : 0),
             std::memory_order_relaxed);
  return object;
}

}  // namespace tally
