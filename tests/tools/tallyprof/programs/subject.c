// subject STEP...: does each step in turn.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

void* volatile kept;

void step(void) {
  for (volatile int i = 0; i < 100000; ++i) continue;
}

void spin(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) step();
}

void thrice(void) {}
void nap(void) {
  for (struct timespec left = {0, 500000000}; nanosleep(&left, &left) != 0;) continue;
}
void hold(void) { kept = malloc(64 << 20); }

void lose(void) {
  for (int i = 0; i < 10; ++i) kept = malloc(1000);
  kept = NULL;
}

void parent_work(void) { step(); }
void child_work(void) { step(); }

#if __GLIBC_PREREQ(2, 32)
#define SIGNAL_NAME sigabbrev_np
#else
extern const char* const sys_sigabbrev[];
#define SIGNAL_NAME(number) sys_sigabbrev[number]
#endif

// Until the file "stop" appears, or the test has removed the folder.
void serve(void (*work)(void)) {
  char folder[4096];
  while (access("stop", F_OK) != 0 && getcwd(folder, sizeof folder) != NULL) work();
}

void serve_in_two_processes(void) {
  const pid_t child = fork();
  if (child != 0) printf("%d\n", child);
  serve(child == 0 ? child_work : parent_work);
}

void fork_briefly(void) {
  signal(SIGCHLD, SIG_IGN);
  if (fork() == 0) _exit(0);
  spin();
}

void* outlive_main(void* unused) {
  nap();
  return unused;
}

pthread_mutex_t door = PTHREAD_MUTEX_INITIALIZER;

void* knock(void* unused) {
  pthread_mutex_lock(&door);
  return unused;
}

void contend(void) {
  pthread_t thread;
  pthread_mutex_lock(&door);
  pthread_create(&thread, NULL, knock, NULL);
  nap();
  pthread_mutex_unlock(&door);
  pthread_join(thread, NULL);
}

// Prints each signal that arrives, until SIGTERM.
void report_signals(void) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  puts("ready");
  for (siginfo_t info; sigwaitinfo(&all, &info) != SIGTERM;) {
    if (info.si_signo != SIGPROF) printf("%s\n", SIGNAL_NAME(info.si_signo));
  }
}

int main(int count, char** steps) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (int i = 1; i < count; ++i) {
    const char* name = steps[i];
    pthread_t thread;
    if (!strcmp(name, "spin")) spin();
    if (!strcmp(name, "thrice")) thrice(), thrice(), thrice();
    if (!strcmp(name, "nap")) nap();
    if (!strcmp(name, "hold")) hold();
    if (!strcmp(name, "free")) free(kept);
    if (!strcmp(name, "lose")) lose();
    if (!strcmp(name, "address")) printf("%p\n", (void*)step);
    if (!strcmp(name, "close"))
      for (int number = 3; number < 1024; ++number) close(number);
    if (!strcmp(name, "nobody") && geteuid() == 0 && setuid(65534) != 0) return 1;
    if (!strcmp(name, "private")) prctl(PR_SET_DUMPABLE, 0);
    if (!strcmp(name, "contend")) contend();
    if (!strcmp(name, "signals")) report_signals();
    if (!strcmp(name, "ready")) puts("ready");
    if (!strcmp(name, "serve")) serve(parent_work);
    if (!strcmp(name, "workers")) serve_in_two_processes();
    if (!strcmp(name, "forks")) serve(fork_briefly);
    if (!strcmp(name, "leave")) {
      pthread_create(&thread, NULL, outlive_main, NULL);
      pthread_exit(NULL);
    }
  }
  return 0;
}
