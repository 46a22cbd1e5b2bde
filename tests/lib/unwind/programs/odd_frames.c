// Steps through x86-64 assembly with each kind of unwind data, and with none, and through generated
// code. Each function calls its argument.
#define _GNU_SOURCE
#include <alloca.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "stepper.h"

typedef void Callback(void);
typedef void Relay(Callback*);

#define BARE(name, body) \
  Relay name;            \
  __asm__(".pushsection .text\n" #name ":\n" body "\n.popsection")
#define DESCRIBED(name, body) BARE(name, ".cfi_startproc\n" body "\n.cfi_endproc")

// No reading of the code gets past this, so what comes before it depends on unwind data alone.
#define OPAQUE "lea 9f(%rip), %rcx\n jmp *%rcx\n ud2\n 9:\n"

// As OpenSSL's: the CFA is in a scratch register, and then in the word at rsp + 8, plus 8.
DESCRIBED(by_expression,
          "mov %rsp, %rax\n .cfi_def_cfa_register rax\n sub $100, %rsp\n and $-64, %rsp\n" OPAQUE
          "mov %rax, 8(%rsp)\n .cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n call *%rdi\n" OPAQUE
          "mov 8(%rsp), %rsp\n .cfi_def_cfa rsp, 8\n ret");

// The same through a branch and arithmetic: rsp + (1 ? 3 << 3 : 0) + 8, with rbp by value.
DESCRIBED(by_arithmetic,
          "sub $24, %rsp\n"
          ".cfi_escape 0x0f, 17, 0x77, 0, 0x31, 0x28, 4, 0, 0x30, 0x2f, 3, 0, 0x33, 0x12, 0x24,"
          " 0x22, 0x09, 0xf8, 0x1c\n"
          "add $5, %rbp\n .cfi_escape 0x16, 6, 2, 0x76, 0x7b\n call *%rdi\n" OPAQUE
          "sub $5, %rbp\n .cfi_restore rbp\n add $24, %rsp\n .cfi_def_cfa rsp, 8\n ret");

DESCRIBED(by_preserved_register,
          "push %r13\n .cfi_def_cfa_offset 16\n .cfi_offset r13, -16\n mov %rsp, %r13\n"
          ".cfi_def_cfa_register r13\n and $-64, %rsp\n call *%rdi\n" OPAQUE
          "mov %r13, %rsp\n pop %r13\n .cfi_def_cfa rsp, 8\n .cfi_restore r13\n ret");

// The helper is known to leave r11 alone.
DESCRIBED(helper, "nop\n ret");
DESCRIBED(by_scratch_register,
          "mov %rsp, %r11\n .cfi_def_cfa_register r11\n and $-64, %rsp\n call helper\n" OPAQUE
          "mov %r11, %rsp\n .cfi_def_cfa_register rsp\n jmp *%rdi");

DESCRIBED(in_other_registers,
          "push %rbx\n .cfi_def_cfa_offset 16\n .cfi_offset rbx, -16\n"
          "mov %rbp, %rbx\n .cfi_register rbp, rbx\n xor %ebp, %ebp\n"
          "mov 8(%rsp), %rdx\n .cfi_register rip, rdx\n .cfi_val_offset rsp, 0\n" OPAQUE
          ".cfi_offset rip, -8\n call *%rdi\n" OPAQUE
          "mov %rbx, %rbp\n .cfi_restore rbp\n pop %rbx\n .cfi_def_cfa_offset 8\n"
          ".cfi_restore rbx\n ret");

DESCRIBED(with_nested_states,
          "push %rax\n .cfi_def_cfa_offset 16\n"
          ".rept 6\n .cfi_remember_state\n sub $16, %rsp\n .cfi_adjust_cfa_offset 16\n .endr\n"
          "call *%rdi\n .rept 6\n add $16, %rsp\n .cfi_restore_state\n .endr\n" OPAQUE
          "pop %rax\n .cfi_def_cfa_offset 8\n ret");

#define USES_RBP                                                                      \
  "push %rbp\n push %rbx\n push %rdi\n mov $3, %ebp\n 1: dec %ebp\n jz 2f\n jmp 1b\n" \
  "2: call *%rdi\n pop %rdi\n pop %rbx\n pop %rbp\n ret"
DESCRIBED(wrongly_described, USES_RBP);
BARE(undescribed, USES_RBP);

// As libjpeg-turbo's.
BARE(undescribed_and_aligned,
     "push %rbp\n mov %rsp, %rax\n sub $8, %rsp\n and $-32, %rsp\n mov %rax, (%rsp)\n"
     "mov %rsp, %rbp\n sub $64, %rsp\n call *%rdi\n mov %rbp, %rsp\n pop %rsp\n pop %rbp\n ret");

// Only the frame pointer helps here. The first two instructions and the last are in the open.
#define FRAMED                                                   \
  "push %rbp\n mov %rsp, %rbp\n jmp 2f\n 1: call *%rdi\n" OPAQUE \
  "3: pop %rbp\n ret\n"                                          \
  "2: test %rdi, %rdi\n jz 3b\n jmp 1b\n"
BARE(framed, FRAMED "framed_end:");
extern const char framed_end[];

static Relay* relay;
static int depth;

// Lazily bound, unless the system says otherwise.
static void innermost(void) { __asm__ volatile("" : : "r"(strtol("1", NULL, 10))); }

// Its own frame is found by rbp, so a step that restores that wrongly shows.
static void descend(void) {
  __asm__ volatile("" : : "r"(alloca(depth + 1)));
  relay(++depth < 3 ? descend : innermost);
  depth--;
}

int main(void) {
  void* generated = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(generated, framed, framed_end - (const char*)framed);
  mprotect(generated, 4096, PROT_READ | PROT_EXEC);
  Relay* const relays[] = {by_expression,
                           by_arithmetic,
                           by_preserved_register,
                           by_scratch_register,
                           in_other_registers,
                           with_nested_states,
                           wrongly_described,
                           undescribed,
                           undescribed_and_aligned,
                           framed,
                           generated};
  for (size_t index = 0; index < sizeof relays / sizeof *relays; index++) {
    relay = relays[index];
    step_through(descend);
  }
}
