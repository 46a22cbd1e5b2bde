/* Captures the calling thread's stack. C++ only. Safe in signal handlers. */
#ifndef GPERFTOOLS_STACKTRACE_H_
#define GPERFTOOLS_STACKTRACE_H_

/* Stores up to max_depth return addresses, innermost first, and returns how many. With a
 * skip_count of 0, result[0] lies in the caller. */
int GetStackTrace(void** result, int max_depth, int skip_count);

/* Also stores each frame's size in bytes; 0 or less means unknown. */
int GetStackFrames(void** result, int* sizes, int max_depth, int skip_count);

/* uc is null, or the ucontext_t* of a signal handler. Given one, result[0] is the interrupted
 * instruction, and skip_count (meant for the handler's own frames) has nothing to skip. */
int GetStackTraceWithContext(void** result, int max_depth, int skip_count, const void* uc);
int GetStackFramesWithContext(void** result, int* sizes, int max_depth, int skip_count,
                              const void* uc);

#endif
