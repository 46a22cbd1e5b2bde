// Captures the calling thread's stack, by the method that TCMALLOC_STACKTRACE_METHOD names.
// Capturing is async-signal-safe, never calls malloc and keeps errno.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace tally {

// Reads the environment. Until it is called, stacks come from call-frame information.
void ChooseStackMethod();

// Fills `out` with return addresses, innermost first, and returns how many. With `skip` 0 the
// first lies in the calling function. `sizes`, if given, gets each frame's size, or 0.
size_t CaptureStack(std::span<uintptr_t> out, size_t skip = 0, int* sizes = nullptr);

// As CaptureStack, but the first address is the instruction that a signal interrupted.
size_t CaptureInterruptedStack(const ucontext_t& context, std::span<uintptr_t> out, size_t skip = 0,
                               int* sizes = nullptr);

}  // namespace tally
