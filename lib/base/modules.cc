#include "lib/base/modules.h"

#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "lib/base/arena.h"
#include "lib/base/hash.h"
#include "lib/base/loader.h"
#include "lib/base/lock.h"
#include "lib/base/memory.h"
#include "lib/base/memory_map.h"
#include "lib/base/pointer_set.h"
#include "lib/base/system.h"

namespace tally {
namespace {

// The module that was last found at one bias.
struct Place {
  uintptr_t bias;
  std::atomic<const Module*> module;
  Place* next;
};

// Readers walk these lists without the lock.
constinit std::atomic<Place*> places[4096] = {};
constinit std::atomic<const Module*> first = nullptr;

constinit SignalSafeLock lock;
constinit Module* last = nullptr;
constinit const Module* unshifted = nullptr;
constinit PointerSet<const Module> by_name_and_bias;
constinit PointerSet<const Module> by_file;  // Without the repeats.

// Above any address that a process can use.
constinit uintptr_t next_spare_address = uintptr_t{1} << 57;

std::string_view BuildIdOf(Segments segments, uintptr_t bias) {
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const size_t alignment = std::max<size_t>(segment.p_align, 4);
    const uintptr_t end = bias + segment.p_vaddr + segment.p_filesz;
    for (uintptr_t at = bias + segment.p_vaddr; at + sizeof(ElfW(Nhdr)) <= end;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(at);
      const uintptr_t content = AlignUp(at + sizeof note + note.n_namesz, alignment);
      if (note.n_type == NT_GNU_BUILD_ID && content + note.n_descsz <= end) {
        return {reinterpret_cast<const char*>(content), note.n_descsz};
      }
      at = AlignUp(content + note.n_descsz, alignment);
    }
  }
  return {};
}

const char* PathOf(const Module& module) {
  if (module.start == getauxval(AT_SYSINFO_EHDR)) return "[vdso]";
  if (module.loader_name[0] == '/') return module.loader_name;
  // The loader's name may be relative to a folder that the program has left.
  const MemoryMap map;
  std::string_view path;
  map.ForEach([&](const MapEntry& entry) {
    if (entry.range.start == module.start && entry.name.starts_with('/')) path = entry.name;
  });
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  if (!path.empty()) return CopyForever(path);
  return module.loader_name[0] != '\0' ? module.loader_name
                                       : reinterpret_cast<const char*>(getauxval(AT_EXECFN));
}

uint64_t HashOf(std::string_view name, std::string_view build_id, uint64_t seed) {
  return HashBytes(name.data(), name.size(), HashBytes(build_id.data(), build_id.size(), seed));
}

void ChooseStableRange(Module& module) {
  const size_t size = module.end - module.start;
  const uint64_t hash = HashOf(module.path, module.build_id, size);
  const Module* same = by_file.Find(hash, [&](const Module& other) {
    return other.end - other.start == size && other.build_id == module.build_id &&
           std::strcmp(other.path, module.path) == 0;
  });
  if (same != nullptr) {
    module.stable_shift = same->start + same->stable_shift - module.start;
    module.repeat = true;
    return;
  }
  const Module* other = unshifted;
  while (other != nullptr && (module.start >= other->end || other->start >= module.end)) {
    other = other->next_unshifted;
  }
  if (other != nullptr) {
    module.stable_shift = next_spare_address - module.start;
    next_spare_address += size;
  } else {
    module.next_unshifted = std::exchange(unshifted, &module);
  }
  by_file.Insert(hash, &module);
}

std::atomic<Place*>& PlacesNear(uintptr_t bias) {
  return places[HashWord(bias) % std::size(places)];
}

Place* FindPlace(uintptr_t bias) {
  Place* place = PlacesNear(bias);
  while (place != nullptr && place->bias != bias) place = place->next;
  return place;
}

bool IsSame(const Module& module, const LoadedObject& found) {
  const link_map& map = *found.map;
  if (module.bias != map.l_addr) return false;
  if (module.permanent && module.bias != 0) return true;
  if (std::strcmp(module.loader_name, map.l_name) != 0) return false;
  if (module.permanent) return true;
  const Segments segments = found.FindSegments();
  return segments.size() == module.segments.size() &&
         std::memcmp(segments.data(), module.segments.data(), segments.size_bytes()) == 0 &&
         BuildIdOf(segments, map.l_addr) == module.build_id;
}

Module* Describe(const LoadedObject& found) {
  const link_map& map = *found.map;
  const Segments segments = found.FindSegments();
  const std::string_view build_id = BuildIdOf(segments, map.l_addr);
  auto* module = NewForever<Module>();
  auto* segments_copy = NewArrayForever<ElfW(Phdr)>(segments.size());
  const char* build_id_copy = CopyForever(build_id);
  const char* name = CopyForever(map.l_name);
  if (segments.empty() || !module || !segments_copy || !build_id_copy || !name) return nullptr;
  std::copy(segments.begin(), segments.end(), segments_copy);
  module->loader_name = name;
  module->build_id = {build_id_copy, build_id.size()};
  module->segments = {segments_copy, segments.size()};
  module->bias = map.l_addr;
  module->start = UINTPTR_MAX;
  for (const auto& segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    const uintptr_t start = map.l_addr + segment.p_vaddr;
    module->start = std::min(module->start, AlignDown(start, PageSize()));
    module->end = std::max(module->end, AlignUp(start + segment.p_memsz, PageSize()));
  }
  module->permanent = found.IsPermanent();
  module->path = PathOf(*module);
  return module->path != nullptr ? module : nullptr;
}

const Module* FindOrAdd(const LoadedObject& found) {
  const link_map& map = *found.map;
  const uint64_t hash = HashOf(map.l_name, BuildIdOf(found.FindSegments(), map.l_addr), map.l_addr);
  const auto is_same = [&](const Module& known) { return IsSame(known, found); };
  if (const Module* known = by_name_and_bias.Find(hash, is_same)) return known;
  Module* module = Describe(found);
  if (module == nullptr) return nullptr;
  ChooseStableRange(*module);
  std::atomic_thread_fence(std::memory_order_release);
  if (last != nullptr) {
    last->next = module;
  } else {
    first = module;
  }
  last = module;
  by_name_and_bias.Insert(hash, module);
  return module;
}

void NoteLatest(const Module& module) {
  if (Place* place = FindPlace(module.bias)) {
    place->module = &module;
    return;
  }
  auto& head = PlacesNear(module.bias);
  if (auto* place = NewForever<Place>(module.bias, &module, head.load())) head = place;
}

[[gnu::noinline]] const Module* Add(const LoadedObject& found) {
  const KeepErrno keep_errno;
  const SignalSafeLock::Guard guard(lock);
  if (first == nullptr) {
    if (const LoadedObject program = FindLoadedObject(getauxval(AT_ENTRY))) FindOrAdd(program);
  }
  const Module* module = FindOrAdd(found);
  if (module != nullptr) NoteLatest(*module);
  return module;
}

const Module* ModuleOf(const LoadedObject& found) {
  if (!found) return nullptr;
  const Place* place = FindPlace(found.map->l_addr);
  const Module* latest = place != nullptr ? place->module.load() : nullptr;
  return latest != nullptr && IsSame(*latest, found) ? latest : Add(found);
}

}  // namespace

const Module* FindModule(uintptr_t address) { return ModuleOf(FindLoadedObject(address)); }

const Module* FindModuleOfRunningCode(uintptr_t address) {
  const Module* module = FindModule(address);
  return module != nullptr ? module : ModuleOf(SearchLoaderList(address));
}

uintptr_t StableAddress(uintptr_t address) {
  const Module* module = FindModule(address);
  return module != nullptr ? address + module->stable_shift : address;
}

void StabilizeReturnAddresses(std::span<uintptr_t> addresses) {
  const Module* module = nullptr;
  for (uintptr_t& address : addresses) {
    if (module == nullptr || address <= module->start || address > module->end) {
      module = FindModule(address - 1);
    }
    if (module != nullptr) address += module->stable_shift;
  }
}

const Module* FirstModule() {
  if (first == nullptr) FindModule(getauxval(AT_ENTRY));
  return first;
}

const uint8_t* UnwindIndexOf(const Module& module) {
  for (const auto& segment : module.segments) {
    if (segment.p_type == PT_GNU_EH_FRAME) {
      return reinterpret_cast<const uint8_t*>(module.bias + segment.p_vaddr);
    }
  }
  return nullptr;
}

}  // namespace tally
