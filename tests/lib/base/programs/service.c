// service [main|thread VERDICT]: works on several threads, loses 400 bytes, and prints what it has
// noticed. With arguments, it first puts itself or only one of the threads under the filter.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "../../../cases/common.h"
#include "filter.h"

static void* volatile kept[8];
static volatile int signals;
static const char* thread_verdict;

static void count_signal(int signal) { signals += signal != 0; }

static int has_text(const char* path, const char* text) {
  FILE* file = fopen(path, "r");
  int found = 0;
  for (char line[512]; fgets(line, sizeof line, file) != NULL;) found |= strstr(line, text) != NULL;
  fclose(file);
  return found;
}

static void* lose(void* unused) { return malloc(400) != NULL ? unused : NULL; }

static void* idle(void* unused) {
  for (void* volatile held = malloc(1); held != NULL;) pause();
  return unused;
}

static void* work(void* unused) {
  burn(0.05);
  return unused;
}

static void in_thread(void* (*body)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, body, NULL);
  pthread_join(thread, NULL);
}

// The check for leaks is made on this thread.
static void* serve(void* unused) {
  if (thread_verdict != NULL) confine(thread_verdict);
  for (int index = 0; index < 8; ++index) kept[index] = memset(malloc(3 << 20), 1, 3 << 20);
  in_thread(work);
  in_thread(lose);
  const int has_child = waitpid(-1, NULL, WNOHANG | __WALL) >= 0;
  printf("signals %d, children %d\n", signals, has_child);
  fprintf(stderr, "task clock %d\n", has_text("/proc/self/maps", "[perf_event]"));
  exit(0);
  return unused;
}

int main(int count, char** words) {
  signal(SIGCHLD, count_signal);
  signal(SIGSYS, count_signal);
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
  if (count == 3 && strcmp(words[1], "main") == 0) confine(words[2]);
  if (count == 3 && strcmp(words[1], "thread") == 0) thread_verdict = words[2];
  in_thread(serve);
  return 3;
}
