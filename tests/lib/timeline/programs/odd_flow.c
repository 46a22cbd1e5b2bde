// Calls that do not simply begin and end within one profile. The argument chooses which.
#include <gperftools/profiler.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

void Pause(void) { usleep(1000); }

static ucontext_t scheduler, fibers[2];
void Turn(int own) { Pause(), swapcontext(&fibers[own], &scheduler); }
void First(void) { Turn(0), Turn(0); }
void Second(void) { Turn(1), Turn(1); }

void Fibers(void) {
  static char stacks[2][1 << 18];
  for (int own = 0; own < 2; ++own) {
    getcontext(&fibers[own]);
    fibers[own].uc_stack = (stack_t){.ss_sp = stacks[own], .ss_size = sizeof stacks[own]};
    fibers[own].uc_link = &scheduler;
    makecontext(&fibers[own], own == 0 ? First : Second, 0);
  }
  for (int turn = 0; turn < 6; ++turn) swapcontext(&scheduler, &fibers[turn % 2]);
}

static jmp_buf back;
void Leap(void) { Pause(), longjmp(back, 1); }
void Middle(void) { Leap(); }

void Jump(void) {
  if (setjmp(back) == 0) Middle();
}

void Quit(void) { Pause(), pthread_exit(NULL); }
void* Quitter(void* unused) { return Quit(), unused; }
void* Brief(void* unused) { return unused; }

void RunThreads(void* (*body)(void*), int count) {
  for (pthread_t thread; count-- > 0;)
    pthread_create(&thread, NULL, body, NULL), pthread_join(thread, NULL);
}

static volatile long alarms;
void InHandler(void) { alarms += 1; }
void OnAlarm(int unused) { (void)unused, InHandler(); }
void Tiny(void) {}

// Few enough calls that all are kept.
void Signals(void) {
  signal(SIGALRM, OnAlarm);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
  long calls = 0;
  for (; calls < 30000 && alarms < 10000; ++calls) Tiny();
  signal(SIGALRM, SIG_IGN);
  printf("%ld %ld\n", calls, alarms);
}

void OnTimeout(int unused) { exit(unused * 0); }
void Hang(void) { ualarm(100000, 0), pause(); }
void Timeout(void) { signal(SIGALRM, OnTimeout), Hang(); }

void Inner(void) {}
void Outer(void) { Inner(); }

void* Spin(void* unused) {
  for (;;) Outer();
  return unused;
}

// Profiles end while another thread is in the middle of its calls.
void Busy(void) {
  pthread_create(&(pthread_t){0}, NULL, Spin, NULL);
  for (char name[] = "busy.a"; name[5] <= 'l'; ++name[5])
    ProfilerStart(name), Pause(), ProfilerStop();
}

void InParent(void) { Pause(); }
void InChild(void) { Pause(); }

void Fork(void) {
  InParent();
  if (fork() == 0) return InChild();
  wait(NULL);
}

void Twice(void) {
  ProfilerStart("first"), InParent(), ProfilerStop();
  Tiny();
  ProfilerStart("second"), InChild(), ProfilerFlush(), InChild(), ProfilerStop();
}

int main(int argc, char** argv) {
  const char* which = argv[argc - 1];
  if (strcmp(which, "fibers") == 0) Fibers();
  if (strcmp(which, "jump") == 0) Jump();
  if (strcmp(which, "quit") == 0) RunThreads(Quitter, 1);
  if (strcmp(which, "crowd") == 0) RunThreads(Brief, 3000);
  if (strcmp(which, "signals") == 0) Signals();
  if (strcmp(which, "timeout") == 0) Timeout();
  if (strcmp(which, "busy") == 0) Busy();
  if (strcmp(which, "fork") == 0) Fork();
  if (strcmp(which, "twice") == 0) Twice();
}
