/* Lets a program read its own call counts while it runs, as a unit test might:
 *
 *   const int64_t before = tallyprof_calls(TALLYPROF_FUNCTION(compare));
 *   lookup(table, key);
 *   assert(before >= 0 && tallyprof_calls(TALLYPROF_FUNCTION(compare)) - before <= 20);
 *
 * Build it with tallyprof-cc, or with -finstrument-functions and -lprofiler. No profile needs to
 * run, and one that does is not disturbed. Counts are over all threads, include inlined calls, and
 * begin at the first use of this header's functions. Those are thread-safe and async-signal-safe.
 */
#ifndef TALLYPROF_CALLS_H_
#define TALLYPROF_CALLS_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each returns -1 if it cannot know: no instrumented code has run, or calls were lost. For an edge,
 * also if the callee has had calls from an unknown caller. */
int64_t tallyprof_calls(const void* function);
int64_t tallyprof_calls_from(const void* caller, const void* callee);

#ifdef __cplusplus
}

/* Neither is counted itself. A member function must not be virtual. */
template <typename Function>
__attribute__((no_instrument_function)) const void* tallyprof_function(Function* function) {
  return reinterpret_cast<const void*>(function);
}
template <typename Function, typename Class>
__attribute__((no_instrument_function)) const void* tallyprof_function(Function Class::*member) {
  const void* address;
  __builtin_memcpy(&address, &member, sizeof address);
  return address;
}
#define TALLYPROF_FUNCTION(...) tallyprof_function(&__VA_ARGS__)
#else
#define TALLYPROF_FUNCTION(function) (__extension__(const void*) & function)
#endif

#endif
