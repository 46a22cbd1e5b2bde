// The part of the checking thread that is the program's.
//
// The frames below it have slots that were never written, and still hold what the program left
// there: often the very pointer that it has just lost.
#pragma once

#include <array>
#include <cstdint>

#include "lib/base/cpu.h"

namespace tally::leak {

// Finding one may allocate.
struct Caller {
  // The frame that this address returns to.
  static Caller ReturningTo(const void* address);

  // The frame that called exit.
  static Caller OfExit();

  uintptr_t sp = 0;
  std::array<uintptr_t, cpu::kPreservedRegisters.size()> registers = {};
};

}  // namespace tally::leak
