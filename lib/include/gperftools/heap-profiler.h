/* The heap profiler. Link with -ltcmalloc. Every function may be called from any thread, and
 * HeapProfilerDump from a signal handler too. */
#ifndef GPERFTOOLS_HEAP_PROFILER_H_
#define GPERFTOOLS_HEAP_PROFILER_H_

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Records every allocation from now on, for dumps named PREFIX.0001.heap and so on. Does nothing
 * if the profiler is running. If it still runs at exit, a last dump is written. */
void HeapProfilerStart(const char* prefix);

int IsHeapProfilerRunning(void);

/* Discards what has been recorded, and writes no file. */
void HeapProfilerStop(void);

/* Writes the next dump. `reason` goes only into the message on standard error. */
void HeapProfilerDump(const char* reason);

/* The text of a dump, for the caller to free. Empty if the profiler is not running; null if there
 * is no memory. */
char* GetHeapProfile(void);

#ifdef __cplusplus
}
#endif

#endif
