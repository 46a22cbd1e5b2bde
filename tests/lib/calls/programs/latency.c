// Of 100 requests, 98 take 1 ms and two take 50 ms. Then one recursion, 10 calls deep, takes 20 ms.
// Prints what it measured itself, in nanoseconds: the median, the 99th, and the recursion.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define UNCOUNTED __attribute__((no_instrument_function)) static

UNCOUNTED long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

UNCOUNTED long spin(long nanoseconds) {
  const long start = now();
  long took;
  while ((took = now() - start) < nanoseconds) continue;
  return took;
}

UNCOUNTED int compare(const void* a, const void* b) { return *(long*)a < *(long*)b ? -1 : 1; }

long request(int number) { return spin(number % 50 == 49 ? 50000000 : 1000000); }
long recurse(int depth) { return spin(2000000) + (depth > 1 ? recurse(depth - 1) : 0); }

int main(void) {
  long times[100];
  for (int number = 0; number < 100; number++) times[number] = request(number);
  qsort(times, 100, sizeof *times, compare);
  const long start = now();
  recurse(10);
  printf("%ld %ld %ld\n", times[49], times[98], now() - start);
}
