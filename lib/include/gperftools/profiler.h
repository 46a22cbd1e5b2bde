/* The CPU profiler. Link with -lprofiler. Every function may be called from any thread, and from
 * a signal handler. */
#ifndef GPERFTOOLS_PROFILER_H_
#define GPERFTOOLS_PROFILER_H_

#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ProfilerOptions {
  /* If not null, runs in the signal handler on the sampled thread; 0 discards the sample. Call
   * counts are not filtered. */
  int (*filter_in_thread)(void* arg);
  void* filter_in_thread_arg;
};

struct ProfilerState {
  int enabled;
  time_t start_time;
  char profile_name[1024];
  int samples_gathered;
};

/* Creates the file and starts profiling all threads. Returns 0 if a profile is running already or
 * the file cannot be created. */
int ProfilerStart(const char* fname);
int ProfilerStartWithOptions(const char* fname, const struct ProfilerOptions* options);

/* Writes the profile and stops. Runs by itself when the process ends. */
void ProfilerStop(void);

/* Writes a complete profile of the run so far, and goes on. */
void ProfilerFlush(void);

/* Needed only by a thread that was made without pthread_create or thrd_create. */
void ProfilerRegisterThread(void);

int ProfilingIsEnabledForAllThreads(void);

/* All zeros when no profile is running. */
void ProfilerGetCurrentState(struct ProfilerState* state);

/* GetStackTraceWithContext of gperftools/stacktrace.h, for C. */
int ProfilerGetStackTrace(void** result, int max_depth, int skip_count, const void* uc);

/* Deprecated: they do nothing. */
void ProfilerEnable(void);
void ProfilerDisable(void);

#ifdef __cplusplus
}
#endif

#endif
