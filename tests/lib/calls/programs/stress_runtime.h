// What the programs of tests/lib/calls/stress share: their own tally, and their threads, fibers and
// signals. Functions have ids from 1; 0 is "no caller".
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>

#define HELPER __attribute__((no_instrument_function, noinline, unused)) static

enum { kFunctions = 10, kOnSignal, kFiberMain, kWorker, kIds };
enum { kFibers = 6, kThreads = 3, kStackBytes = 1 << 20, kPathSlots = 1 << 20 };

struct Fiber;

struct Context {
  uint64_t path;  // Four bits for each function, the innermost lowest; recursion is folded.
  int function;
  int depth_left;
  bool can_throw;
  bool can_raise;
  sigjmp_buf* landing;
  Fiber* fiber;
};

using Function = void(Context);
extern Function* const functions[];

static uint64_t edge_tally[kIds][kIds];
static uint64_t path_keys[kPathSlots], path_tally[kPathSlots];

HELPER uint64_t Random() {
  static uint64_t state = SEED;
  uint64_t bits = __atomic_add_fetch(&state, 0x9e3779b97f4a7c15, __ATOMIC_RELAXED);
  bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9;
  return bits >> 24;
}
HELPER bool Chance(int one_in) { return Random() % one_in == 0; }
HELPER bool Continue(const Context& c) { return c.depth_left > 0 && !Chance(4); }
HELPER void Keep(void* pointer) { asm volatile("" : : "r"(pointer) : "memory"); }

// Tallies the call that the caller is about to make, and gives the callee's context.
HELPER Context Call(Context c, int callee) {
  __atomic_add_fetch(&edge_tally[c.function][callee], 1, __ATOMIC_RELAXED);
  uint64_t outer = c.path;
  while (outer != 0 && int(outer % 16) != callee) outer /= 16;
  c.path = outer != 0 ? outer : c.path * 16 + callee;
  for (uint64_t slot = c.path * 0x9e3779b97f4a7c15 >> 44;; slot = (slot + 1) % kPathSlots) {
    const uint64_t before = __sync_val_compare_and_swap(&path_keys[slot], 0, c.path);
    if (before != 0 && before != c.path) continue;
    __atomic_add_fetch(&path_tally[slot], 1, __ATOMIC_RELAXED);
    break;
  }
  c.function = callee;
  --c.depth_left;
  return c;
}

HELPER Context Catching(Context c) { return c.can_throw = c.can_raise, c; }
HELPER Context Landing(Context c, sigjmp_buf* landing) { return c.landing = landing, c; }

HELPER void through_foreign_code(Function* function, Context c) {
  Keep(alloca(16 + Random() % 64));
  function(c);
  Keep(nullptr);
}

HELPER Function* Hidden(Function* volatile function) { return function; }

HELPER void CallAny(const Context& c) {
  int callee = 1 + Random() % kFunctions;
  while (functions[callee - 1] == nullptr) callee = 1 + callee % kFunctions;
  functions[callee - 1](Call(c, callee));
  Keep(nullptr);
}

// A raised signal may leave by siglongjmp. The timer's comes at any instruction, so it only calls.
static __thread sigjmp_buf* landing_of_raiser;

static void on_signal(int signal) {
  const bool raised = signal == SIGUSR1;
  CallAny(Call({0, 0, 4, false, false, raised ? landing_of_raiser : nullptr, nullptr}, kOnSignal));
}

HELPER void Raise(const Context& c) {
  if (!c.can_raise || !Chance(4)) return;
  landing_of_raiser = c.landing;
  raise(SIGUSR1);
}

// Fibers are resumed by whichever thread is free.
struct Fiber {
  ucontext_t own, *resumer;
  void *own_sp, *resumer_sp;
  int state;
};
enum { kWaiting, kRunning, kDone };
static Fiber fibers[kFibers];

#if OWN_SWITCH && defined(__x86_64__)
extern "C" void switch_stacks(void** save, void* load, Fiber* argument);
extern "C" void fiber_base();
asm(".text\n"
    "switch_stacks: .irp r, rbp, rbx, r12, r13, r14, r15\n push %\\r\n .endr\n"
    "  mov %rsp, (%rdi)\n mov %rsi, %rsp\n"
    "  .irp r, r15, r14, r13, r12, rbx, rbp\n pop %\\r\n .endr\n mov %rdx, %rdi\n ret\n"
    "fiber_base: call *%rbx\n");
HELPER void Suspend(Fiber* fiber) { switch_stacks(&fiber->own_sp, fiber->resumer_sp, fiber); }
HELPER void Resume(Fiber* fiber) { switch_stacks(&fiber->resumer_sp, fiber->own_sp, fiber); }
HELPER void Prepare(Fiber* fiber, char* stack, void (*start)(Fiber*)) {
  void** top = reinterpret_cast<void**>(stack + kStackBytes) - 9;
  top[4] = reinterpret_cast<void*>(start);
  top[6] = reinterpret_cast<void*>(fiber_base);
  fiber->own_sp = top;
}
#else
HELPER void Suspend(Fiber* fiber) { swapcontext(&fiber->own, fiber->resumer); }
HELPER void Resume(Fiber* fiber) {
  ucontext_t here;
  swapcontext(fiber->resumer = &here, &fiber->own);
}
HELPER void Prepare(Fiber* fiber, char* stack, void (*start)(Fiber*)) {
  getcontext(&fiber->own);
  fiber->own.uc_stack = {stack, 0, kStackBytes};
  makecontext(&fiber->own, reinterpret_cast<void (*)()>(start), 1, fiber);
}
#endif

HELPER void Yield(const Context& c) {
  if (c.fiber != nullptr) Suspend(c.fiber);
}

__attribute__((noinline)) static void fiber_main(Fiber* fiber) {
  const Context c = Call({0, 0, 8, false, true, nullptr, fiber}, kFiberMain);
  for (int round = 0; round < 30; ++round) CallAny(c), Yield(c);
}

HELPER void RunFiber(Fiber* fiber) {
  fiber_main(fiber);
  __atomic_store_n(&fiber->state, -kDone, __ATOMIC_RELAXED);
  Suspend(fiber);
}

// False once every fiber is done.
HELPER bool ResumeSome() {
  bool any_left = false;
  for (Fiber& fiber : fibers) {
    const int state = __sync_val_compare_and_swap(&fiber.state, kWaiting, kRunning);
    any_left |= state == kWaiting;
    if (state != kWaiting) continue;
    Resume(&fiber);
    __atomic_store_n(&fiber.state, fiber.state == kRunning ? kWaiting : kDone, __ATOMIC_RELEASE);
  }
  return any_left;
}

static void* worker(void*) {
  if (ALTERNATE_STACK) {
    const stack_t stack = {malloc(kStackBytes), 0, kStackBytes};
    sigaltstack(&stack, nullptr);
  }
  const Context c = Call({0, 0, 8, false, true, nullptr, nullptr}, kWorker);
  for (int round = 0; ResumeSome() || round < 50; ++round) {
    if (round < 200) CallAny(c);
  }
  return nullptr;
}

__attribute__((no_instrument_function)) int main() {
  struct sigaction action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART | (ALTERNATE_STACK ? SA_ONSTACK : 0);
  sigaction(SIGUSR1, &action, nullptr);
  sigaction(SIGALRM, &action, nullptr);
  for (Fiber& fiber : fibers) Prepare(&fiber, static_cast<char*>(malloc(kStackBytes)), RunFiber);
  pthread_t threads[kThreads];
  for (pthread_t& thread : threads) pthread_create(&thread, nullptr, worker, nullptr);
  sigaddset(&action.sa_mask, SIGALRM);
  sigprocmask(SIG_BLOCK, &action.sa_mask, nullptr);
  const itimerval often = {{0, 300}, {0, 300}};
  setitimer(ITIMER_REAL, &often, nullptr);
  for (pthread_t thread : threads) pthread_join(thread, nullptr);

  for (int caller = 0; caller < kIds; ++caller) {
    for (int callee = 0; callee < kIds; ++callee) {
      if (edge_tally[caller][callee])
        printf("edge %lu %d %d\n", edge_tally[caller][callee], caller, callee);
    }
  }
  for (int slot = 0; slot < kPathSlots; ++slot) {
    if (path_keys[slot] == 0) continue;
    printf("path %lu", path_tally[slot]);
    for (int shift = 60; shift >= 0; shift -= 4) {
      if (path_keys[slot] >> shift != 0) printf(" %lu", path_keys[slot] >> shift & 15);
    }
    puts("");
  }
}
