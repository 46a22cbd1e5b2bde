#include "lib/base/modules.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "lib/base/arena.h"
#include "lib/base/lock.h"
#include "lib/base/memory.h"
#include "lib/base/memory_map.h"
#include "lib/base/pointer_set.h"
#include "lib/base/readable.h"
#include "lib/base/system.h"

namespace tally {
namespace {

using Segments = std::span<const ElfW(Phdr)>;

constexpr size_t kBuckets = 256;

// Readers walk both lists without the lock.
constinit SignalSafeLock lock;
constinit std::atomic<const Module*> buckets[kBuckets] = {};
constinit std::atomic<const Module*> first = nullptr;
constinit Module* last = nullptr;

// Above any address that a process can use.
constinit uintptr_t next_spare_address = uintptr_t{1} << 57;

bool IsProgram(const link_map& map) { return map.l_prev == nullptr && map.l_name[0] == '\0'; }

Segments SegmentsOf(const dl_find_object& found) {
  if (IsProgram(*found.dlfo_link_map)) {
    return {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  }
  // For a module with holes, the range that the loader reports is a single segment.
  auto header = reinterpret_cast<uintptr_t>(found.dlfo_map_start);
  const auto is_elf = [&] { return std::memcmp(reinterpret_cast<void*>(header), ELFMAG, 4) == 0; };
  if (!is_elf()) {
    header = found.dlfo_link_map->l_addr;
    if (!IsReadable(header) || !is_elf()) return {};
  }
  const auto& elf = *reinterpret_cast<const ElfW(Ehdr)*>(header);
  return {reinterpret_cast<const ElfW(Phdr)*>(header + elf.e_phoff), elf.e_phnum};
}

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

// The loader lists what it loaded at start-up first, and is itself among those.
bool IsPermanent(const link_map& map) {
  if (IsProgram(map)) return true;
  for (const link_map* known = _r_debug.r_map; known != nullptr; known = known->l_next) {
    if (known == &map) return true;
    if (known->l_addr == _r_debug.r_ldbase) break;
  }
  return false;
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

void ChooseStableRange(Module& module) {
  const size_t size = module.end - module.start;
  bool taken = false;
  for (const Module* other = first; other != nullptr; other = other->next) {
    const uintptr_t other_start = other->start + other->stable_shift;
    const size_t other_size = other->end - other->start;
    if (other_size == size && other->build_id == module.build_id &&
        std::strcmp(other->path, module.path) == 0) {
      module.stable_shift = other_start - module.start;
      module.repeat = true;
      return;
    }
    taken |= module.start < other_start + other_size && other_start < module.end;
  }
  if (taken) {
    module.stable_shift = next_spare_address - module.start;
    next_spare_address += size;
  }
}

std::atomic<const Module*>& BucketOf(const link_map& map) {
  return buckets[HashWord(map.l_addr) % kBuckets];
}

const Module* FindKnown(const dl_find_object& found) {
  const link_map& map = *found.dlfo_link_map;
  for (const Module* module = BucketOf(map); module != nullptr; module = module->next_in_bucket) {
    if (module->bias != map.l_addr) continue;
    if (module->permanent && module->bias != 0) return module;
    if (std::strcmp(module->loader_name, map.l_name) != 0) continue;
    if (module->permanent) return module;
    const Segments segments = SegmentsOf(found);
    if (segments.size() == module->segments.size() &&
        std::memcmp(segments.data(), module->segments.data(), segments.size_bytes()) == 0 &&
        BuildIdOf(segments, map.l_addr) == module->build_id) {
      return module;
    }
  }
  return nullptr;
}

Module* Describe(const dl_find_object& found) {
  const link_map& map = *found.dlfo_link_map;
  const Segments segments = SegmentsOf(found);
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
  module->permanent = IsPermanent(map);
  module->path = PathOf(*module);
  return module->path != nullptr ? module : nullptr;
}

const Module* FindOrAdd(const dl_find_object& found) {
  if (const Module* known = FindKnown(found)) return known;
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
  auto& bucket = BucketOf(*found.dlfo_link_map);
  module->next_in_bucket = bucket;
  bucket = module;
  return module;
}

bool AskLoader(uintptr_t address, dl_find_object& found) {
  return _dl_find_object(reinterpret_cast<void*>(address), &found) == 0;
}

[[gnu::noinline]] const Module* Add(const dl_find_object& found) {
  const KeepErrno keep_errno;
  const SignalSafeLock::Guard guard(lock);
  dl_find_object program;
  if (first == nullptr && AskLoader(getauxval(AT_ENTRY), program)) FindOrAdd(program);
  return FindOrAdd(found);
}

}  // namespace

const Module* FindModule(uintptr_t address) {
  dl_find_object found;
  if (!AskLoader(address, found)) return nullptr;
  const Module* known = FindKnown(found);
  return known != nullptr ? known : Add(found);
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
