/* What compiled code comes to, from its very middle, when it has no counter for a call. */
#include <cet.h>

/* SSE, AVX and AVX-512: what the C library's string functions may change. */
#define VECTOR_STATE 0xe6
#define VECTOR_BYTES 2752

/* Calls `function`, and keeps every register but the flags. `arguments` is a macro that sets those,
   with the old %rbp at (%rbp) and the old %rax at -8(%rbp). */
.macro call_keeping_registers function, arguments
	push %rbp
	mov %rsp, %rbp
	.irp register, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push %\register
	.endr
	sub $VECTOR_BYTES, %rsp
	and $-64, %rsp

	/* cpuid traps in a virtual machine, so ask once. */
	mov has_xsave(%rip), %ebx
	test %ebx, %ebx
	jnz 1f
	mov $1, %eax
	cpuid
	bt $27, %ecx
	sbb %ebx, %ebx
	or $1, %ebx
	mov %ebx, has_xsave(%rip)
1:	fxsave (%rsp)
	test %ebx, %ebx
	jns 2f
	xor %edx, %edx
	.irp offset, 512, 520, 528, 536, 544, 552, 560, 568
	mov %rdx, \offset(%rsp)
	.endr
	mov $VECTOR_STATE, %eax
	xsave (%rsp)
2:	\arguments
	call \function
	test %ebx, %ebx
	js 3f
	fxrstor (%rsp)
	jmp 4f
3:	xor %edx, %edx
	mov $VECTOR_STATE, %eax
	xrstor (%rsp)

4:	lea -80(%rbp), %rsp
	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rbx, rax
	pop %\register
	.endr
	pop %rbp
.endm

/* What a stub of tallyprof/fast_counts.h calls. It calls tallyprof_count_miss(return address), and
   undoes the 128 bytes by which the stub stepped over the red zone. */
.macro fast_arguments
	mov 8(%rbp), %rdi
.endm

	.section .text.tallyprof_fast_miss, "ax", @progbits
	.globl tallyprof_fast_miss
	.type tallyprof_fast_miss, @function
tallyprof_fast_miss:
	.cfi_startproc
	/* The stub has no unwind data, so a stack walk ends here. */
	.cfi_undefined rip
	_CET_ENDBR
	call_keeping_registers tallyprof_count_miss, fast_arguments
	ret $128
	.cfi_endproc
	.size tallyprof_fast_miss, . - tallyprof_fast_miss

/* Where a plugin's entry jumps, with the return address in %rax, its key or 0 in %r10, and its
   EntryData in %r11. It looks in the following slots, then tries tallyprof_count_callback, and
   then calls tallyprof_count_entry. The offsets are those of ThreadWords in plugin_abi.h. */
#define ENTRY_MISS tallyprof_counts_need_lprofiler__link_with_tallyprof_cc
#define BELOW_CALLER (128 + 3 * 8)

.macro entry_arguments
	mov %r11, %rdi
	mov -8(%rbp), %rsi
	mov %r10, %rdx
	lea 8 + BELOW_CALLER(%rbp), %rcx
	mov (%rbp), %r8
.endm

	.section tally_hooks, "ax", @progbits
	.globl ENTRY_MISS
	.type ENTRY_MISS, @function
	.balign 64
ENTRY_MISS:
	.cfi_startproc
	.cfi_undefined rip
	_CET_ENDBR
	lea -128(%rsp), %rsp
	push %rcx
	push %rdx
	push %rsi
	test %r10, %r10
	jz .Lnot_found
	movslq 4(%r11), %rcx
	mov 4(%r11, %rcx), %rcx
	mov %r10, %rdx
.Lnext_slot:
	add $16, %rdx
	mov %fs:(%rcx), %rsi
	and %rdx, %rsi
	add %fs:8(%rcx), %rsi
	cmp %r10, (%rsi)
	jne .Lother_key
	incq 8(%rsi)
	movq $0, %fs:24(%rcx)
.Lresume:
	movslq (%r11), %r10
	add %r10, %r11
	pop %rsi
	pop %rdx
	pop %rcx
	lea 128(%rsp), %rsp
	notrack jmp *%r11
.Lother_key:
	cmpq $0, (%rsi)
	jne .Lnext_slot

	push %rbp
	mov %rsp, %rbp
	.irp register, rax, rdi, r8, r9, r10, r11
	push %\register
	.endr
	and $-16, %rsp
	entry_arguments
	call tallyprof_count_callback
	test %al, %al
	lea -48(%rbp), %rsp
	.irp register, r11, r10, r9, r8, rdi, rax, rbp
	pop %\register
	.endr
	jnz .Lresume
.Lnot_found:
	call_keeping_registers tallyprof_count_entry, entry_arguments
	jmp .Lresume
	.cfi_endproc
	.size ENTRY_MISS, . - ENTRY_MISS

	/* 0 until known, then negative if the system supports xsave. */
	.local has_xsave
	.comm has_xsave, 4, 4

	.section .note.GNU-stack, "", %progbits
