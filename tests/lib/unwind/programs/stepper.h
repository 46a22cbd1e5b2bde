// Runs a function one instruction at a time, on x86-64, and compares the stack that the library
// gives at each with the calls that have really been made.
#pragma once

#include <dlfcn.h>
#include <gperftools/profiler.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

enum { MOST_CALLS = 256, TRAP_FLAG = 0x100 };

static struct { uintptr_t slot, address; } calls[MOST_CALLS];
static int call_count;
static uintptr_t last_pc, last_sp;
static long steps, cut_short, wrong;
static volatile int stepping;
static char signal_stack[1 << 16], *handler_frame;

// Bound at load, since lazy binding would take more of the signal stack than a walk does.
static __typeof__(ProfilerGetStackTrace)* volatile get_stack = ProfilerGetStackTrace;

static void complain(const char* what, uintptr_t pc) {
  Dl_info place = {.dli_fname = "generated code"};
  dladdr((void*)pc, &place);
  if (cut_short + wrong < 20)
    fprintf(stderr, "%s at %s+%#lx\n", what, place.dli_fname, pc - (uintptr_t)place.dli_fbase);
}

static void on_step(int number, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const uintptr_t pc = registers[REG_RIP], sp = registers[REG_RSP], top = *(uintptr_t*)sp;
  if (!stepping) registers[REG_EFL] &= ~TRAP_FLAG;
  while (call_count > 0 && calls[call_count - 1].slot < sp) call_count--;
  if (sp == last_sp - 8 && top - last_pc - 2 < 7 && top != pc && call_count < MOST_CALLS)
    calls[call_count].slot = sp, calls[call_count++].address = top;
  last_pc = pc, last_sp = sp;
  if (call_count == 0) return;

  static void* stack[MOST_CALLS + 1];
  handler_frame = __builtin_frame_address(0);
  const int depth = get_stack(stack, call_count + 1, 0, context);
  int same = 1;
  while (same < depth && (uintptr_t)stack[same] == calls[call_count - same].address) same++;
  steps++;
  if (same < depth) {
    wrong++, complain("wrong", (uintptr_t)stack[same - 1]);
  } else if (depth <= call_count) {
    cut_short++, complain("cut short", (uintptr_t)stack[same - 1]);
  }
}

// Prints how many stacks it has compared, how many were cut short, how many were wrong, and the
// most bytes of stack that a walk has taken.
__attribute__((noinline)) static void step_through(void (*volatile function)(void)) {
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  sigaction(SIGTRAP,
            &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK},
            NULL);
  steps = cut_short = wrong = 0;
  stepping = 1;
  __asm__ volatile("pushf\n orq $0x100, (%%rsp)\n popf\n nop\n nop" : : : "memory");
  function();
  stepping = 0;
  const char* deepest = signal_stack;
  while (*deepest == 0) deepest++;
  printf("%ld %ld %ld %td\n", steps, cut_short, wrong, handler_frame - deepest);
}
