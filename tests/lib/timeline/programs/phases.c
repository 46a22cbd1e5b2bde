// A worker computes, then waits for a lock that main holds while it sleeps, then computes
// otherwise. With an argument, main never lets go.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t parsed;

__attribute__((no_instrument_function)) static inline void Burn(long nanoseconds) {
  struct timespec start, now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  do {
    for (volatile int turn = 0; turn < 2000000; turn += 1) continue;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < nanoseconds);
}

NOINLINE void Parse(void) { Burn(300000000); }
NOINLINE void Render(void) { Burn(300000000); }
NOINLINE void Enter(void) { pthread_mutex_lock(&gate); }
NOINLINE void Nap(void) { usleep(300000); }

void* Work(void* unused) {
  pthread_setname_np(pthread_self(), "w\"<b>\\\xff");
  Parse();
  pthread_barrier_wait(&parsed);
  Enter();
  Render();
  return unused;
}

int main(int argc, char** argv) {
  (void)argv;
  pthread_t worker;
  pthread_barrier_init(&parsed, NULL, 2);
  pthread_mutex_lock(&gate);
  pthread_create(&worker, NULL, Work, NULL);
  pthread_barrier_wait(&parsed);
  Nap();
  if (argc > 1) raise(SIGTERM);
  pthread_mutex_unlock(&gate);
  pthread_join(worker, NULL);
}
