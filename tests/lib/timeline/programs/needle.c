// One slow call, early among many fast ones. Prints when it began and ended, in nanoseconds after
// the start of main.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

__attribute__((no_instrument_function)) static long Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static volatile long sum;
static long began, ended;

NOINLINE void FlushLog(void) { nanosleep(&(struct timespec){0, 80000000}, NULL); }

NOINLINE void Handle(long request) {
  sum += request;
  if (request != 1000) return;
  began = Now();
  FlushLog();
  ended = Now();
}

NOINLINE void Serve(long requests) {
  for (long request = 0; request < requests; ++request) Handle(request);
}

int main(int argc, char** argv) {
  const long start = Now();
  Serve(argc > 1 ? atol(argv[1]) : 20000000);
  printf("%ld %ld\n", began - start, ended - start);
}
