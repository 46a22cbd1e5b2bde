// Finds the caller of a function that a compiler plugin has built, when its entry has no slot.
// Async-signal-safe.
#pragma once

#include <cstdint>

namespace tally::plugin {

// Call it once, from a constructor. `may_front_handlers` says that our sigaction is in use.
void Initialize(bool may_front_handlers);

// After a library may have been unloaded.
void ForgetUnloaded();

// For the hooks: the caller that a call which returns to `address` has in a plugin's code, as in a
// CallSample; 0 if this is other code.
uintptr_t CallerAt(uintptr_t address);

}  // namespace tally::plugin
