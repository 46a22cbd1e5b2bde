// checked [BUG]: a correct program with threads, signals, a jump and a fork, unless a bug is named.
#define _GNU_SOURCE
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/common.h"

static const char* bug = "";
static volatile int raced_on;
static volatile sig_atomic_t signals_seen;
static char* volatile escaped;

NOINLINE void counted(void) {
  char never_written[256];
  __asm__ volatile("" : : "r"(never_written));
}

NOINLINE void work(void) {
  FOR_CPU_SECONDS(0.04) {
    for (volatile int step = 0; step < 200000; ++step) continue;
  }
}

NOINLINE void* worker(void* text) {
  if (strcmp(bug, "race") == 0) ++raced_on;
  for (int call = 0; call < 100; ++call) counted();
  work();
  return realloc(strdup(text), 5000);
}

NOINLINE void jump(jmp_buf back) { longjmp(back, 1); }

static void note_signal(int number) { signals_seen += number == SIGUSR1; }

NOINLINE void plant(void) {
  volatile int largest = INT_MAX;
  escaped = malloc(24);
  if (strcmp(bug, "overrun") == 0) escaped[24] = 1;
  if (strcmp(bug, "unset") == 0 && escaped[3] == 1) puts("");
  if (strcmp(bug, "overflow") == 0) ++largest;
  if (strcmp(bug, "leak") == 0) {
    for (int block = 0; block < 10; ++block) escaped = malloc(24);
  }
  free(escaped);
}

int main(int count, char** arguments) {
  if (count > 1) bug = arguments[1];
  signal(SIGUSR1, note_signal);
  raise(SIGUSR1);
  jmp_buf back;
  if (setjmp(back) == 0) jump(back);

  int status = 0;
  if (fork() == 0) _exit(7);
  wait(&status);

  for (int round = 0; round < 2; ++round) {
    pthread_t threads[2];
    for (int at = 0; at < 2 - round; ++at) pthread_create(&threads[at], NULL, worker, "done");
    for (int at = 0; at < 2 - round; ++at) {
      void* text;
      pthread_join(threads[at], &text);
      puts(text);
      free(text);
    }
  }
  printf("%d signal, child %d\n", signals_seen, WEXITSTATUS(status));
  fflush(stdout);
  plant();
}
