// The functions of gperftools/stacktrace.h.
#include "lib/base/api.h"

#include <gperftools/stacktrace.h>

#include "lib/unwind/stack_trace.h"

TALLY_API int GetStackTrace(void** result, int max_depth, int skip_count) {
  return tally::CaptureForApi(result, nullptr, max_depth, skip_count, nullptr);
}

TALLY_API int GetStackFrames(void** result, int* sizes, int max_depth, int skip_count) {
  return tally::CaptureForApi(result, sizes, max_depth, skip_count, nullptr);
}

TALLY_API int GetStackTraceWithContext(void** result, int max_depth, int skip_count,
                                       const void* uc) {
  return tally::CaptureForApi(result, nullptr, max_depth, skip_count, uc);
}

TALLY_API int GetStackFramesWithContext(void** result, int* sizes, int max_depth, int skip_count,
                                        const void* uc) {
  return tally::CaptureForApi(result, sizes, max_depth, skip_count, uc);
}
