// The functions of gperftools/profiler.h.
#include "lib/base/api.h"

#include <gperftools/profiler.h>

#include <algorithm>
#include <climits>

#include "lib/base/checkers.h"
#include "lib/profiler/lifecycle.h"
#include "lib/profiler/session.h"
#include "lib/unwind/stack_trace.h"

using namespace tally;

extern "C" {

TALLY_API int ProfilerStartWithOptions(const char* fname, const ProfilerOptions* options) {
  if (fname == nullptr) return 0;
  const KeepErrno keep_errno;
  lifecycle::Initialize();
  sampler::Filter filter;
  if (options != nullptr) filter = {options->filter_in_thread, options->filter_in_thread_arg};
  return Session().Start(fname, false, filter) ? 1 : 0;
}

TALLY_API int ProfilerStart(const char* fname) { return ProfilerStartWithOptions(fname, nullptr); }

TALLY_API void ProfilerStop() {
  const KeepErrno keep_errno;
  Session().Stop();
}

TALLY_API void ProfilerFlush() {
  const KeepErrno keep_errno;
  Session().Flush();
}

TALLY_API void ProfilerRegisterThread() { lifecycle::OnThreadStart(0); }

TALLY_API int ProfilingIsEnabledForAllThreads() { return Session::MayBeRunning() ? 1 : 0; }

TALLY_API void ProfilerGetCurrentState(ProfilerState* state) {
  *state = {};
  MarkWritten(state, sizeof *state);
  const Session session;
  if (!session.running()) return;
  state->enabled = 1;
  state->start_time = session.start_time_ns() / kNanosecondsPerSecond;
  const std::string_view name = session.name();
  std::copy_n(name.data(), std::min(name.size(), sizeof state->profile_name - 1),
              state->profile_name);
  state->samples_gathered = static_cast<int>(std::min<uint64_t>(sampler::Periods(), INT_MAX));
}

TALLY_API int ProfilerGetStackTrace(void** result, int max_depth, int skip_count, const void* uc) {
  return CaptureForApi(result, nullptr, max_depth, skip_count, uc);
}

TALLY_API void ProfilerEnable() {}
TALLY_API void ProfilerDisable() {}

}  // extern "C"
