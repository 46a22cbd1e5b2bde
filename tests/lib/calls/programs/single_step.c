// Delivers an instrumented signal handler at every instruction of both hooks, with the CPU's trap
// flag, and prints how often each function was really called.
//   single_step every   the handler runs after each instruction
//   single_step once    it runs once in each round, one instruction later than in the last
//   single_step jump    likewise, and leaves by siglongjmp
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define UNCOUNTED __attribute__((no_instrument_function, noinline)) static
#define NOINLINE __attribute__((noinline)) static

enum { TRAP_FLAG = 0x100 };

static const char* mode;
static volatile long step, chosen_step, handled, rounds, blocked, delivered;
static sigjmp_buf landing;

NOINLINE void leaf(void) { __asm__ volatile(""); }
static inline __attribute__((always_inline)) void inlined(void) { leaf(); }
NOINLINE void shared(void) { inlined(); }
NOINLINE void handler(void) { shared(); }
NOINLINE void afterwards(void) { shared(); }

// Deep enough that the shadow stack grows while it is being stepped.
NOINLINE void descend(int depth) {
  if (depth > 0) descend(depth - 1);
  __asm__ volatile("");
}

// A trap while SIGTRAP is blocked would kill the process, so the hooks' system call that blocks
// signals is carried out here instead.
UNCOUNTED void emulate_blocking(ucontext_t* context) {
  greg_t* registers = context->uc_mcontext.gregs;
  if (memcmp((void*)registers[REG_RIP], "\x0f\x05", 2) != 0) return;
  if (registers[REG_RAX] != SYS_rt_sigprocmask || registers[REG_RDI] != SIG_SETMASK) return;
  if (registers[REG_RDX] != 0) *(long*)registers[REG_RDX] = 0;
  blocked = *(long*)registers[REG_RSI] != 0;
  (blocked ? sigaddset : sigdelset)(&context->uc_sigmask, SIGPROF);
  registers[REG_RAX] = 0;
  registers[REG_RIP] += 2;
}

UNCOUNTED void on_trap(int signal, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  if (!blocked && (mode[0] == 'e' || ++step == chosen_step)) {
    handled++;
    delivered = 1;
    handler();
    if (mode[0] == 'j') siglongjmp(landing, 1);
    if (mode[0] == 'o') registers[REG_EFL] &= ~TRAP_FLAG;
  }
  if (registers[REG_EFL] & TRAP_FLAG) emulate_blocking(context);
}

UNCOUNTED void set_stepping(long flag) {
  __asm__ volatile("pushf\n andq $~0x100, (%%rsp)\n orq %0, (%%rsp)\n popf"
                   :
                   : "r"(flag)
                   : "memory");
}

// Through uninstrumented code, so that the slow paths are stepped too.
UNCOUNTED void call_back(void (*function)(void)) {
  function();
  __asm__ volatile("");
}

NOINLINE void stepped(void) {
  if (mode[0] == 'j') return descend(1);
  shared();
  call_back(shared);
  descend(mode[0] == 'e' ? 40 : 1);
}

int main(int argc, char** argv) {
  mode = argv[1];
  struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
  static char alternate[1 << 16];
  if (argc > 2) {
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    action.sa_flags |= SA_ONSTACK;
  }
  sigaction(SIGTRAP, &action, NULL);
  do {
    step = delivered = 0;
    chosen_step = ++rounds;
    if (sigsetjmp(landing, 1) == 0) {
      set_stepping(TRAP_FLAG);
      stepped();
      set_stepping(0);
    }
    afterwards();
  } while (mode[0] == 'e' ? rounds < 3 : delivered);
  printf("%ld %ld\n", rounds, handled);
}
