// 2,000 functions with 16,000 edges between them, and some 700,000 paths. Run it with snapshots.
// It goes on making new paths, samples and threads until it has seen three of those, and prints the
// most microseconds for which it was stopped, and its calls.
//
// A stop is the time for which this thread did not run, in a step in which it slept. It is bounded
// by the CPU time that other threads used meanwhile, which a busy machine does not lengthen.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#define UNCOUNTED __attribute__((no_instrument_function)) static

enum { kFunctions = 2000, kDepth = 20, kQuickSteps = 30000 };

typedef unsigned long Word;
extern Word (*functions[kFunctions])(Word, int);

#define TEN(DO, n) \
  DO(n##0) DO(n##1) DO(n##2) DO(n##3) DO(n##4) DO(n##5) DO(n##6) DO(n##7) DO(n##8) DO(n##9)
#define HUNDRED(DO, n) \
  TEN(DO, n##0)        \
  TEN(DO, n##1)        \
  TEN(DO, n##2)        \
  TEN(DO, n##3) TEN(DO, n##4) TEN(DO, n##5) TEN(DO, n##6) TEN(DO, n##7) TEN(DO, n##8) TEN(DO, n##9)
#define THOUSAND(DO, n) \
  HUNDRED(DO, n##0)     \
  HUNDRED(DO, n##1)     \
  HUNDRED(DO, n##2)     \
  HUNDRED(DO, n##3)     \
  HUNDRED(DO, n##4)     \
  HUNDRED(DO, n##5) HUNDRED(DO, n##6) HUNDRED(DO, n##7) HUNDRED(DO, n##8) HUNDRED(DO, n##9)
#define ALL(DO) THOUSAND(DO, 1) THOUSAND(DO, 2)
#define NAME(n) function_##n,
#define DEFINE(n)                                                                                \
  static Word function_##n(Word x, int depth) {                                                  \
    x = x * 6364136223846793005UL + 1442695040888963407UL;                                       \
    return depth ? functions[((x >> 33) % 8 * 977 + n * 31) % kFunctions](x, depth - 1) + 1 : x; \
  }

ALL(DEFINE)
Word (*functions[kFunctions])(Word, int) = {ALL(NAME)};

UNCOUNTED long microseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

UNCOUNTED long beyond_own(clockid_t clock) {
  return microseconds(clock) - microseconds(CLOCK_THREAD_CPUTIME_ID);
}

UNCOUNTED long sleeps(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

UNCOUNTED long written_at(void) {
  struct stat file = {};
  stat(getenv("CPUPROFILE"), &file);
  return file.st_mtim.tv_sec * 1000000000 + file.st_mtim.tv_nsec;
}

UNCOUNTED void* nothing(void* unused) { return unused; }

__attribute__((no_instrument_function)) int main(void) {
  long worst = 0, calls = 0, snapshots = 0, last_written = 0;
  Word x = 1;
  for (long step = 0; snapshots < 4; ++step) {
    const long slept = sleeps(), others = beyond_own(CLOCK_PROCESS_CPUTIME_ID);
    const long idle = beyond_own(CLOCK_MONOTONIC);
    if (step < kQuickSteps || step % 4096 == 0) {
      x = functions[step % kFunctions](x + step, kDepth);
      calls += kDepth + 1;
    }
    pthread_t thread;
    if (step % 16384 == 0 && pthread_create(&thread, NULL, nothing, NULL) == 0)
      pthread_detach(thread);
    const long stop =
        MIN(beyond_own(CLOCK_PROCESS_CPUTIME_ID) - others, beyond_own(CLOCK_MONOTONIC) - idle);
    if (stop > worst && sleeps() != slept) worst = stop;
    if (step >= kQuickSteps && written_at() != last_written)
      last_written = written_at(), ++snapshots;
  }
  printf("%ld %ld\n", worst, calls);
}
