// Threads that only make calls. Prints the peak resident size in KB.
//   threads together|in-turn THREADS ROUNDS
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_barrier_t all_done;
static long rounds;

__attribute__((noinline)) static void leaf(void) { __asm__ volatile(""); }
__attribute__((noinline)) static void step(void) { leaf(); }

static void *work(void *unused) {
  for (long round = 0; round < rounds; round++) step();
  pthread_barrier_wait(&all_done);
  return unused;
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  const int threads = atoi(argv[2]);
  const int at_once = strcmp(argv[1], "together") == 0 ? threads : 1;
  rounds = atol(argv[3]);
  pthread_t *started = calloc(at_once, sizeof *started);
  pthread_barrier_init(&all_done, NULL, at_once);
  for (int done = 0; done < threads; done += at_once) {
    for (int i = 0; i < at_once; i++)
      if (pthread_create(&started[i], NULL, work, NULL) != 0) return 1;
    for (int i = 0; i < at_once; i++) pthread_join(started[i], NULL);
  }
  // getrusage would report the size of the process that started this one, if that was larger.
  FILE *status = fopen("/proc/self/status", "r");
  long peak = 0;
  for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "VmHWM: %ld", &peak);
  printf("%ld\n", peak);
  return fflush(stdout);
}
