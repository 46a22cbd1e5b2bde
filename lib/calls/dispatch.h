#pragma once

#include <cstdint>

namespace tally {

// In a program, a version of a function with target_clones gives the hooks the address of a PLT
// stub, which has no name. Returns the version that such a stub leads to, or else `function`.
// Async-signal-safe.
uintptr_t BehindDispatchStub(uintptr_t function);

}  // namespace tally
