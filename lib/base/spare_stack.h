#pragma once

#include <cstddef>

namespace tally {

inline constexpr size_t kSpareStackBytes = 128 << 10;

// Calls `function` on a fresh, roomy stack, or on this one if there is no memory. For use with all
// signals blocked. Async-signal-safe.
void RunOnSpareStack(void (*function)());

}  // namespace tally
