// The stack walk of libunwind, in builds with --enable-libunwind.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace tally {

// Loads it privately: linking it would put its exception runtime ahead of libgcc's.
// False if it is missing, or this build is without it.
bool LoadLibunwind();

// False if a seccomp filter forbids what it needs.
bool MayWalkWithLibunwind();

// Starts at `context` or, if that is null, in the calling function. LoadLibunwind must have worked.
size_t WalkWithLibunwind(const ucontext_t* context, std::span<uintptr_t> out, size_t skip);

}  // namespace tally
