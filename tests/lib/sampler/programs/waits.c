// After one line of input, each of its threads waits in one way. It prints what each function's
// own clocks say: "FUNCTION RUNNING CORE BLOCKED", in nanoseconds. An interrupted call ends it.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "../../../cases/common.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t is_over = PTHREAD_COND_INITIALIZER;
static int ends[2], nothing, core;

// Its frame has no fixed size, so it cannot be left without the frame pointer.
NOINLINE void sleeps(void) {
  volatile int size = 100;
  KEEP(__builtin_alloca(size));
  for (int i = 0; i < 10; ++i) REQUIRE(usleep(100000) == 0);
}

NOINLINE void reads(void) {
  char byte;
  REQUIRE(read(ends[0], &byte, 1) == 1);
}

NOINLINE void locks(void) { REQUIRE(pthread_mutex_lock(&held) == 0); }
NOINLINE void shares(void) { REQUIRE(pthread_rwlock_rdlock(&written) == 0); }

NOINLINE void awaits(void) {
  pthread_mutex_lock(&guard);
  REQUIRE(pthread_cond_wait(&is_over, &guard) == 0);
}

NOINLINE void alternates(void) {
  struct epoll_event event;
  for (int i = 0; i < 2; ++i) {
    REQUIRE(usleep(250000) == 0);
    REQUIRE(epoll_wait(nothing, &event, 1, 250) == 0);
  }
}

NOINLINE void competes(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(core, &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  burn(0.5);
  KEEP(0);
}

static double core_wait(void) {
  FILE* file = fopen("/proc/thread-self/schedstat", "r");
  char line[100];
  char* second;
  REQUIRE(file != NULL && fgets(line, sizeof line, file) != NULL);
  fclose(file);
  strtod(line, &second);
  return strtod(second, NULL);
}

static struct Job {
  const char* name;
  void (*function)(void);
} jobs[] = {{"sleeps", sleeps},     {"reads", reads},      {"locks", locks},
            {"shares", shares},     {"awaits", awaits},    {"alternates", alternates},
            {"competes", competes}, {"competes", competes}};
enum { kJobs = sizeof jobs / sizeof *jobs };

static void* measure(void* untyped) {
  const struct Job* job = untyped;
  double waited = -core_wait(), ran = -thread_seconds(), passed = -seconds_on(CLOCK_MONOTONIC);
  job->function();
  passed += seconds_on(CLOCK_MONOTONIC), ran += thread_seconds(), waited += core_wait();
  printf("%s %.0f %.0f %.0f\n", job->name, ran * 1e9, waited, (passed - ran) * 1e9 - waited);
  return NULL;
}

int main(void) {
  getchar();
  core = sched_getcpu();
  nothing = epoll_create1(0);
  REQUIRE(pipe(ends) == 0 && pthread_mutex_lock(&held) == 0);
  pthread_rwlock_wrlock(&written);
  pthread_t threads[kJobs];
  for (int i = 0; i < kJobs; ++i) pthread_create(&threads[i], NULL, measure, &jobs[i]);
  REQUIRE(sleep(1) == 0 && write(ends[1], "", 1) == 1);
  pthread_mutex_unlock(&held), pthread_rwlock_unlock(&written), pthread_cond_signal(&is_over);
  for (int i = 0; i < kJobs; ++i) pthread_join(threads[i], NULL);
  return 0;
}
