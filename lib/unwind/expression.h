// DWARF's expressions, as far as call-frame information may use them. Async-signal-safe.
#pragma once

#include <optional>

#include "lib/unwind/register_file.h"

namespace tally::dwarf {

// Operators (DW_OP_*).
inline constexpr uint8_t kDereference = 0x06;
inline constexpr uint8_t kRegisterBase = 0x70;

// `first`, if any, is on the stack at the start. Nothing if the expression is wrong, does not end,
// or needs a register that is unknown or memory that cannot be read.
std::optional<uintptr_t> Evaluate(Reader expression, std::optional<uintptr_t> first,
                                  const RegisterFile& registers, StackReader& memory);

}  // namespace tally::dwarf
