// The functions of gperftools/stacktrace.h.
#include "lib/base/api.h"

#include <gperftools/stacktrace.h>

#include <algorithm>

#include "lib/unwind/stack_trace.h"

namespace {

// Inlined, so that exactly one frame lies between CaptureStack and the user's code.
[[gnu::always_inline]] inline int Capture(void** result, int* sizes, int max_depth, int skip_count,
                                          const void* context) {
  const std::span out(reinterpret_cast<uintptr_t*>(result), std::max(max_depth, 0));
  const size_t skip = std::max(skip_count, 0);
  size_t depth = context != nullptr ? tally::CaptureInterruptedStack(
                                          *static_cast<const ucontext_t*>(context), out, 0, sizes)
                                    : tally::CaptureStack(out, skip + 1, sizes);
  asm("" : "+r"(depth));  // No tail call, which would remove that frame.
  return static_cast<int>(depth);
}

}  // namespace

TALLY_API int GetStackTrace(void** result, int max_depth, int skip_count) {
  return Capture(result, nullptr, max_depth, skip_count, nullptr);
}

TALLY_API int GetStackFrames(void** result, int* sizes, int max_depth, int skip_count) {
  return Capture(result, sizes, max_depth, skip_count, nullptr);
}

TALLY_API int GetStackTraceWithContext(void** result, int max_depth, int skip_count,
                                       const void* uc) {
  return Capture(result, nullptr, max_depth, skip_count, uc);
}

TALLY_API int GetStackFramesWithContext(void** result, int* sizes, int max_depth, int skip_count,
                                        const void* uc) {
  return Capture(result, sizes, max_depth, skip_count, uc);
}
