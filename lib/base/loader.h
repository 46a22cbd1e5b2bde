// Asks the dynamic loader what it has at an address. Async-signal-safe: its lock is never taken.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace tally {

using Segments = std::span<const ElfW(Phdr)>;

// Valid for as long as the address that it was found by stays loaded.
struct LoadedObject {
  explicit operator bool() const { return map != nullptr; }
  bool is_program() const { return map->l_prev == nullptr && map->l_name[0] == '\0'; }

  // It was loaded with the program, so it cannot be unloaded. May be false for one that was.
  bool IsPermanent() const;

  // Empty if its header cannot be found.
  Segments FindSegments() const;

  const link_map* map = nullptr;
  uintptr_t start = 0;  // Of one of its segments, mostly the first.
};

LoadedObject FindLoadedObject(uintptr_t address);

// What FindLoadedObject does before glibc 2.35, which brought _dl_find_object. It does not see
// what dlmopen has loaded, but does see a library that dlopen has not finished.
LoadedObject SearchLoaderList(uintptr_t address);

}  // namespace tally
