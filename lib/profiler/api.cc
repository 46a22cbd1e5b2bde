// The functions of gperftools/profiler.h and tallyprof/calls.h.
#include "lib/base/api.h"

#include <gperftools/profiler.h>
#include <tallyprof/calls.h>

#include <algorithm>
#include <climits>

#include "lib/base/checkers.h"
#include "lib/base/modules.h"
#include "lib/profiler/lifecycle.h"
#include "lib/unwind/stack_trace.h"

using namespace tally;

static int64_t CallsOrUnknown(const void* caller, const void* callee) {
  const KeepErrno keep_errno;
  lifecycle::Initialize();
  const auto calls =
      ReadCalls(reinterpret_cast<uintptr_t>(caller), reinterpret_cast<uintptr_t>(callee));
  return calls && FindModule(reinterpret_cast<uintptr_t>(callee)) != nullptr
             ? static_cast<int64_t>(*calls)
             : -1;
}

extern "C" {

TALLY_API int64_t tallyprof_calls(const void* function) {
  return CallsOrUnknown(nullptr, function);
}

TALLY_API int64_t tallyprof_calls_from(const void* caller, const void* callee) {
  const bool is_function = FindModule(reinterpret_cast<uintptr_t>(caller)) != nullptr;
  return is_function ? CallsOrUnknown(caller, callee) : -1;
}

TALLY_API int ProfilerStartWithOptions(const char* fname, const ProfilerOptions* options) {
  if (fname == nullptr) return 0;
  const KeepErrno keep_errno;
  lifecycle::Initialize();
  Settings settings = lifecycle::EnvironmentSettings();
  if (options != nullptr) {
    settings.filter = {options->filter_in_thread, options->filter_in_thread_arg};
  }
  return TheRecording().Start(fname, settings) ? 1 : 0;
}

TALLY_API int ProfilerStart(const char* fname) { return ProfilerStartWithOptions(fname, nullptr); }

TALLY_API void ProfilerStop() {
  const KeepErrno keep_errno;
  TheRecording().Stop();
}

TALLY_API void ProfilerFlush() {
  const KeepErrno keep_errno;
  TheRecording().Flush();
}

TALLY_API void ProfilerRegisterThread() { lifecycle::OnThreadStart(0); }

TALLY_API int ProfilingIsEnabledForAllThreads() { return TheRecording().MayBeRunning() ? 1 : 0; }

TALLY_API void ProfilerGetCurrentState(ProfilerState* state) {
  *state = {};
  MarkWritten(state, sizeof *state);
  const auto status = TheRecording().ReadStatus(state->profile_name);
  if (!status) return;
  state->enabled = 1;
  state->start_time = status->start_time_ns / kNanosecondsPerSecond;
  state->samples_gathered = static_cast<int>(std::min<uint64_t>(status->periods, INT_MAX));
}

TALLY_API int ProfilerGetStackTrace(void** result, int max_depth, int skip_count, const void* uc) {
  return CaptureForApi(result, nullptr, max_depth, skip_count, uc);
}

TALLY_API void ProfilerEnable() {}
TALLY_API void ProfilerDisable() {}

}  // extern "C"
