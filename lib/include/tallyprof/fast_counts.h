/* Exact call counts at a fraction of the hooks' cost. Nothing in the source changes:
 *
 *   gcc -O2 -g -finstrument-functions -include tallyprof/fast_counts.h ... -lprofiler
 *
 * GCC then inlines the hooks below, and each call becomes one increment of a counter that the
 * thread has to itself, found through %gs. Anywhere else (Clang, another CPU, -O0) the ordinary
 * hooks stay. What this compiles to is an ABI, which lib/calls/fast_sites.h describes. */
#if !defined(__ASSEMBLER__) && defined(__GNUC__) && __GNUC__ >= 9 && !defined(__clang__) && \
    defined(__x86_64__) && defined(__LP64__) && defined(__OPTIMIZE__) &&                    \
    !defined(__code_model_large__) && !defined(__TALLYPROF_FAST_COUNTS_H)
#define __TALLYPROF_FAST_COUNTS_H

#pragma GCC system_header

/* clang-format off */

/* The first site to name a function after that function's label is its own entry. Only that one
 * checks that the thread has a %gs of its own, in case the C library started it. */
#define __TALLYPROF_AT_OWN_ENTRY(__code)                                   \
  ".ifdef %p[__callee]\n"                                                  \
  ".ifndef .Ltally_entered.%p[__callee]\n"                                 \
  ".Ltally_entered.%p[__callee]:\n" __code                                 \
  ".endif\n"                                                               \
  ".endif\n"

#define __TALLYPROF_DESCRIBE ".long .Ltally_word%= - ., %p[__callee]@GOTPCREL\n"

#if defined(__PIC__) && !defined(__PIE__)

/* In a library, the site's word points to a counter once the stub has run. */
#define __TALLYPROF_SCRATCH "=r"(__scratch)
#define __TALLYPROF_SITE                                                   \
  __TALLYPROF_AT_OWN_ENTRY(                                                \
    "movq tallyprof_fast_attached@GOTTPOFF(%%rip), %0\n"                   \
    "cmpb $0, %%fs:(%0)\n"                                                 \
    "je .Ltally_stub%=\n")                                                 \
  "movq .Ltally_word%=(%%rip), %0\n"                                       \
  "testq %0, %0\n"                                                         \
  "jz .Ltally_stub%=\n"                                                    \
  "incq %%gs:(%0)\n"                                                       \
  ".Ltally_done%=:\n"                                                      \
  ".subsection 1\n"                                                        \
  ".Ltally_stub%=:\n"                                                      \
  "leaq -128(%%rsp), %%rsp\n"                                              \
  "call *tallyprof_fast_miss@GOTPCREL(%%rip)\n"                            \
  ".byte 0xe9\n"                                                           \
  ".long .Ltally_done%= - . - 4\n"                                         \
  ".byte 1, 1\n"                                                           \
  __TALLYPROF_DESCRIBE                                                     \
  ".subsection 0\n"

#else

/* In a program, the site's word is the counter. Each object has a constructor, which attaches the
 * main thread. Its @tpoff makes the linker refuse the object for a shared library. */
#define __TALLYPROF_SCRATCH
#define __TALLYPROF_SITE                                                   \
  ".ifndef .Ltally_attach\n"                                               \
  ".pushsection .tbss.tallyprof, \"awT\", @nobits\n"                       \
  ".Ltally_attached: .zero 1\n"                                            \
  ".section .text.tallyprof, \"ax\", @progbits\n"                          \
  ".Ltally_attach:\n"                                                      \
  ".byte 0xf3, 0x0f, 0x1e, 0xfa\n"                                         \
  "leaq -128(%%rsp), %%rsp\n"                                              \
  "call *tallyprof_fast_miss@GOTPCREL(%%rip)\n"                            \
  ".byte 0xe9\n"                                                           \
  ".long 2\n"                                                              \
  ".byte 1, 0\n"                                                           \
  "movb $1, %%fs:.Ltally_attached@tpoff\n"                                 \
  "ret\n"                                                                  \
  ".section .init_array.00100, \"aw\"\n"                                   \
  ".balign 8\n"                                                            \
  ".quad .Ltally_attach\n"                                                 \
  ".popsection\n"                                                          \
  ".endif\n"                                                               \
  __TALLYPROF_AT_OWN_ENTRY(                                                \
    "cmpb $0, %%fs:.Ltally_attached@tpoff\n"                               \
    "je .Ltally_stub%=\n"                                                  \
    ".subsection 1\n"                                                      \
    ".Ltally_stub%=:\n"                                                    \
    "leaq -128(%%rsp), %%rsp\n"                                            \
    "call .Ltally_attach\n"                                                \
    "leaq 128(%%rsp), %%rsp\n"                                             \
    "jmp .Ltally_count%=\n"                                                \
    ".subsection 0\n")                                                     \
  ".Ltally_count%=:\n"                                                     \
  "incq %%gs:.Ltally_word%=(%%rip)\n"                                      \
  ".subsection 1\n"                                                        \
  ".byte 0x0f, 0x0b, 0x74, 0xa1, 0x1f, 0xc0, 0x9d, 1\n"                    \
  ".long .Ltally_count%= - .\n"                                            \
  __TALLYPROF_DESCRIBE                                                     \
  ".subsection 0\n"

#endif

#ifdef __cplusplus
extern "C" {
#endif

extern __inline__ __attribute__((__gnu_inline__, __always_inline__, __no_instrument_function__))
void __cyg_profile_func_enter(void* __function, void* __call_site __attribute__((__unused__))) {
  unsigned long __scratch __attribute__((__unused__));
  __asm__ __volatile__ __inline__(
      "{|.att_syntax\n}"
      __TALLYPROF_SITE
      ".pushsection .bss.tallyprof, \"aw?\", @nobits\n"
      ".balign 8\n"
      ".Ltally_word%=: .zero 8\n"
      ".popsection\n"
      "{|.intel_syntax noprefix\n}"
      : __TALLYPROF_SCRATCH
      : [__callee] "X"(__function)
      : "cc");
}

extern __inline__ __attribute__((__gnu_inline__, __always_inline__, __no_instrument_function__))
void __cyg_profile_func_exit(void* __function __attribute__((__unused__)),
                             void* __call_site __attribute__((__unused__))) {}

#ifdef __cplusplus
}
#endif

/* clang-format on */

#undef __TALLYPROF_AT_OWN_ENTRY
#undef __TALLYPROF_DESCRIBE
#undef __TALLYPROF_SCRATCH
#undef __TALLYPROF_SITE

#endif
