// The program and its libraries, including those that have been unloaded since.
// Async-signal-safe: nothing here takes the loader's lock.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace tally {

// One file at one address. Immutable once found, and never freed.
struct Module {
  const char* path;           // Absolute, or "[vdso]".
  const char* loader_name;    // As the loader has it, which may be relative.
  std::string_view build_id;  // Raw bytes; empty if it has none.
  std::span<const ElfW(Phdr)> segments;
  uintptr_t bias;   // What the loader added to the file's addresses.
  uintptr_t start;  // The range of all its segments in memory.
  uintptr_t end;
  uintptr_t stable_shift;        // What StableAddress adds.
  bool permanent;                // It was loaded with the program, so it cannot be unloaded.
  bool repeat;                   // An earlier Module is the same file, and stands for this one.
  const Module* next_unshifted;  // Among those whose stable addresses are their own.
  const Module* next;
};

// The module that holds `address` now, or null.
const Module* FindModule(uintptr_t address);

// Also finds one that dlopen is still relocating, and whose ifunc resolvers are running. Slower
// where there is none.
const Module* FindModuleOfRunningCode(uintptr_t address);

// An address that means the same instruction for the rest of the process's life, whatever is
// unloaded or loaded later. It equals `address` unless another module has been there before.
uintptr_t StableAddress(uintptr_t address);

// Makes each of them stable.
void StabilizeReturnAddresses(std::span<uintptr_t> addresses);

// The start of the list of every module found so far, linked by `next`. The program is first.
const Module* FirstModule();

// The module's .eh_frame_hdr in memory, or null.
const uint8_t* UnwindIndexOf(const Module& module);

}  // namespace tally
