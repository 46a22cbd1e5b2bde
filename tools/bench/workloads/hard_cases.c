// What is hardest on the hooks. Prints how many it made.
//   hard_cases paths|nested|fibers|crowd|signals
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { kLayers = 5, kWidth = 15, kNestedCalls = 10000000, kSwitches = 1000000 };

static volatile long made;

__attribute__((noinline)) static void count(void) { made = made + 1; }

// Every function of a layer calls every function of the next, so each call has a path of its own.
#define EACH(DO, layer) \
  DO(layer, 0)          \
  DO(layer, 1)          \
  DO(layer, 2)          \
  DO(layer, 3)          \
  DO(layer, 4)          \
  DO(layer, 5)          \
  DO(layer, 6)          \
  DO(layer, 7)          \
  DO(layer, 8) DO(layer, 9) DO(layer, 10) DO(layer, 11) DO(layer, 12) DO(layer, 13) DO(layer, 14)
#define NAME(layer, number) node_##layer##_##number,
#define DEFINE(layer, number)                                                              \
  static void node_##layer##_##number(void) {                                              \
    made = made + 1;                                                                       \
    for (int at = 0; (layer) + 1 < kLayers && at < kWidth; ++at) nodes[(layer) + 1][at](); \
  }
#define ALL(DO) EACH(DO, 0) EACH(DO, 1) EACH(DO, 2) EACH(DO, 3) EACH(DO, 4)

extern void (*nodes[kLayers + 1][kWidth])(void);
ALL(DEFINE)
void (*nodes[kLayers + 1][kWidth])(void) = {ALL(NAME)};

static void paths(void) {
  for (int at = 0; at < kWidth; ++at) nodes[0][at]();
}

static void nested(void) {
  while (made < kNestedCalls) count();
}

static ucontext_t first, second;

static void other_fiber(void) {
  for (;;) count(), swapcontext(&second, &first);
}

static void fibers(void) {
  static char stack[1 << 18];
  getcontext(&second);
  second.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&second, other_fiber, 0);
  while (made < kSwitches) swapcontext(&first, &second), count();
}

enum { kCrowd = 10000, kCrowdStack = 32 << 10 };

static ucontext_t members[kCrowd];

static void member(int self) {
  for (;;) count(), swapcontext(&members[self], &members[(self + 1) % kCrowd]);
}

static void last_member(int self) {
  while (made < 4 * kSwitches) count(), swapcontext(&members[self], &members[0]);
}

static void crowd(void) {
  for (int at = 0; at < kCrowd; ++at) {
    getcontext(&members[at]);
    members[at].uc_stack = (stack_t){.ss_sp = malloc(kCrowdStack), .ss_size = kCrowdStack};
    members[at].uc_link = &first;
    makecontext(&members[at], (void (*)(void))(at + 1 < kCrowd ? member : last_member), 1, at);
  }
  swapcontext(&first, &members[0]);
}

static void handle(int signal) { made = made + (signal == SIGUSR1); }

static void signals(void) {
  signal(SIGUSR1, handle);
  while (made < kSwitches) raise(SIGUSR1);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (strcmp(argv[1], "paths") == 0) paths();
  if (strcmp(argv[1], "nested") == 0) nested();
  if (strcmp(argv[1], "fibers") == 0) fibers();
  if (strcmp(argv[1], "crowd") == 0) crowd();
  if (strcmp(argv[1], "signals") == 0) signals();
  printf("%ld\n", made);
  return made == 0;
}
