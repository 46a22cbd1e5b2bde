#pragma once

#include <optional>

#include "lib/base/cpu_code.h"
#include "lib/base/modules.h"

namespace tally {

// The module whose executable segments hold `address`, or null.
const Module* FindModuleOfCode(uintptr_t address);

// Reads instructions, and refuses addresses that would fault. Async-signal-safe.
class CodeReader {
 public:
  // One that stops, if there is none.
  cpu::Instruction At(uintptr_t address);

  // The target of the call that ends at `address`, or 0 for an indirect one. Nothing if no call
  // ends there, so that `address` is no return address.
  std::optional<uintptr_t> CallBefore(uintptr_t address);

 private:
  bool Reach(uintptr_t address);

  // These bytes are readable.
  uintptr_t start_ = 0;
  size_t size_ = 0;
};

}  // namespace tally
