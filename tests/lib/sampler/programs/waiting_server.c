// 1,000 threads queue on a mutex and sleep. Prints the nanoseconds that they measured in each, and
// how many sleeps were cut short.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum { THREADS = 1000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_long locking, sleeping, interrupted;

__attribute__((no_instrument_function)) static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void take_lock(void) {
  const long start = now();
  pthread_mutex_lock(&lock);
  locking += now() - start;
}

static void rest(long nanoseconds) {
  const long start = now();
  struct timespec left = {0, nanoseconds};
  while (nanosleep(&left, &left) != 0) interrupted++;
  sleeping += now() - start;
}

static void* serve(void* unused) {
  pthread_setname_np(pthread_self(), "server");
  take_lock();
  rest(1000000);
  pthread_mutex_unlock(&lock);
  rest(500000000);
  return unused;
}

int main(void) {
  static pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, serve, NULL);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  printf("%ld %ld %ld\n", (long)locking, (long)sleeping, (long)interrupted);
}
