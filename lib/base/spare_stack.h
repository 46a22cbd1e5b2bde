#pragma once

#include <ucontext.h>

#include <cstddef>
#include <span>

namespace tally {

// A call on another stack. For use with all signals blocked. Async-signal-safe.
struct Detour {
  void Run(void (*function)(), std::span<char> stack);

  ucontext_t origin;  // Meanwhile, the registers in Run.
  ucontext_t target;
};

inline constexpr size_t kSpareStackBytes = 128 << 10;

// Calls `function` on a fresh, roomy stack, or on this one if there is no memory. For use with all
// signals blocked. Async-signal-safe.
void RunOnSpareStack(void (*function)());

}  // namespace tally
