// Threads of every origin count at once, and one is still running at the end.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 5000000 };

static sem_t done;

static inline void tick(void) { __asm__ volatile(""); }

static void work(void) {
  for (int round = 0; round < ROUNDS; round++) tick();
  sem_post(&done);
}

static void* posix_thread(void* stays) {
  work();
  while (stays) pause();
  return NULL;
}

__attribute__((no_instrument_function)) static void* excluded_thread(void* unused) {
  for (int round = 0; round < ROUNDS; round++) tick();
  sem_post(&done);
  return unused;
}

static int c11_thread(void* unused) { return work(), 0; }
static void timer_thread(union sigval unused) { work(); }

int main(void) {
  sem_init(&done, 0, 0);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 64 << 10);
  pthread_t posix;
  thrd_t c11;
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = timer_thread};
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL);
  if (pthread_create(&posix, &small, posix_thread, NULL) != 0) return 1;
  if (pthread_create(&posix, &small, posix_thread, &posix) != 0) return 1;
  if (pthread_create(&posix, &small, excluded_thread, NULL) != 0) return 1;
  if (thrd_create(&c11, c11_thread, NULL) != thrd_success) return 1;
  work();
  for (int waited = 0; waited < 6;) waited += sem_wait(&done) == 0;
}
