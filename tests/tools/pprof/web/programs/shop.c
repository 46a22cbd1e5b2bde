// Two threads with known calls: `shop ORDERS`. Uninstrumented qsort calls back into it.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static long Now(clockid_t clock) __attribute__((no_instrument_function));
static long Now(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void Work(long microseconds) {
  const long end = Now(CLOCK_THREAD_CPUTIME_ID) + 1000 * microseconds;
  while (Now(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (volatile int i = 0; i < 20000; i++) continue;  // the hot line <b>
  }
}

static void Price(void) { Work(500); }

static void Pack(void) { Work(1500); }

static void Order(void) {
  Price();
  Price();
  Pack();
}

static int Compare(const void* a, const void* b) {
  Work(40000);
  return *(const int*)a - *(const int*)b;
}

static int IsOdd(int number);
static int IsEven(int number) { return number == 0 || IsOdd(number - 1); }
static int IsOdd(int number) { return number != 0 && IsEven(number - 1); }

static void* Audit(void* unused) {
  pthread_setname_np(pthread_self(), "auditor");
  for (int i = 0; i < 70; i++) Price();
  int pair[] = {2, 1};
  qsort(pair, 2, sizeof *pair, Compare);
  return IsEven(10) ? unused : NULL;
}

int main(int argc, char** argv) {
  pthread_t auditor;
  pthread_create(&auditor, NULL, Audit, NULL);
  for (int orders = atoi(argv[argc - 1]); orders > 0; orders--) Order();
  return pthread_join(auditor, NULL);
}
