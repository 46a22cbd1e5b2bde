// A threaded service with a recursive function: `service REQUESTS`. The thread `worker` serves
// them, and the thread `indexer` always does the same work.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long Now(void) __attribute__((no_instrument_function));
static long Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void Spin(long microseconds) {
  const long end = Now() + 1000 * microseconds;
  while (Now() < end) {
    for (volatile int i = 0; i < 20000; i++) continue;
  }
}

static void Visit(void) { Spin(1000); }

static void Walk(int depth) {
  Visit();
  if (depth > 1) Walk(depth - 1);
}

static void ReadRequest(void) { usleep(2000); }

static void AwaitStore(void) { usleep(12000); }

static void Hash(void) { Spin(500); }

static void Handle(void) {
  ReadRequest();
  Hash();  // once
  Walk(4);
  for (int i = 0; i < 3; i++) Hash();  // thrice
  AwaitStore();
}

static void* Serve(void* requests) {
  pthread_setname_np(pthread_self(), "worker");
  for (int left = atoi(requests); left > 0; left--) Handle();
  return NULL;
}

static void Digest(void) { Spin(10000); }

static void* Index(void* unused) {
  pthread_setname_np(pthread_self(), "indexer");
  for (int i = 0; i < 30; i++) Digest();
  return unused;
}

int main(int argc, char** argv) {
  pthread_t worker, indexer;
  pthread_create(&worker, NULL, Serve, argv[argc - 1]);
  pthread_create(&indexer, NULL, Index, NULL);
  Spin(30000);
  return pthread_join(worker, NULL) + pthread_join(indexer, NULL);
}
