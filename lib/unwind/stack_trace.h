// Captures the calling thread's stack, by the method that TCMALLOC_STACKTRACE_METHOD names.
// Capturing is async-signal-safe, never calls malloc and keeps errno.
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "lib/base/cpu.h"

namespace tally {

// The stack that a signal handler needs to capture one. A walk holds a few sets of registers.
inline constexpr size_t kRoomForCapture = cpu::kRegisterCount <= 17 ? 4096 : 6144;

// Reads the environment. Until it is called, stacks come from call-frame information.
void ChooseStackMethod();
bool UsesCallFrameInformation();

// Fills `out` with return addresses, innermost first, and returns how many. With `skip` 0 the
// first lies in the calling function. `sizes`, if given, gets each frame's size, or 0.
size_t CaptureStack(std::span<uintptr_t> out, size_t skip = 0, int* sizes = nullptr);

// As CaptureStack, but the first address is the instruction that a signal interrupted.
size_t CaptureInterruptedStack(const ucontext_t& context, std::span<uintptr_t> out,
                               int* sizes = nullptr);

// The body of gperftools' functions. Inlined, so that exactly one frame lies between CaptureStack
// and the user's code.
[[gnu::always_inline]] inline int CaptureForApi(void** result, int* sizes, int max_depth,
                                                int skip_count, const void* context) {
  const std::span out(reinterpret_cast<uintptr_t*>(result), std::max(max_depth, 0));
  size_t depth = context != nullptr
                     ? CaptureInterruptedStack(*static_cast<const ucontext_t*>(context), out, sizes)
                     : CaptureStack(out, std::max(skip_count, 0) + 1, sizes);
  asm("" : "+r"(depth));  // No tail call, which would remove that frame.
  return static_cast<int>(depth);
}

}  // namespace tally
