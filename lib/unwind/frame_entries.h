// Finds a function's entry in .eh_frame. Async-signal-safe.
#pragma once

#include <optional>

#include "lib/base/modules.h"
#include "lib/unwind/dwarf_reader.h"

namespace tally::dwarf {

// A common information entry: what many functions share.
struct Common {
  uint64_t code_factor;
  int64_t data_factor;
  uint64_t return_column;
  uint8_t pointer_encoding;
  bool has_augmentation;
  Reader instructions;
};

// A frame description entry: one function's rules.
struct Description {
  Common common;
  uintptr_t start;
  uintptr_t size;
  Reader instructions;
};

// That of the function around `pc`; nothing if there is none, or it is wrong.
std::optional<Description> FindDescription(const Module& module, uintptr_t pc);

}  // namespace tally::dwarf
