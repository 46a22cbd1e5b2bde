/* tallyprof_fast_miss: what a stub of tallyprof/fast_counts.h calls, from the middle of compiled
   code. It keeps every register but the flags, calls tallyprof_count_miss(return address), and
   undoes the 128 bytes by which the stub stepped over the red zone. */
#include <cet.h>

/* SSE, AVX and AVX-512: what the C library's string functions may change. */
#define VECTOR_STATE 0xe6
#define VECTOR_BYTES 2752

	.section .text.tallyprof_fast_miss, "ax", @progbits
	.globl tallyprof_fast_miss
	.type tallyprof_fast_miss, @function
tallyprof_fast_miss:
	.cfi_startproc
	/* The stub has no unwind data, so a stack walk ends here. */
	.cfi_undefined rip
	_CET_ENDBR
	push %rbp
	mov %rsp, %rbp
	.irp register, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push %\register
	.endr
	sub $VECTOR_BYTES, %rsp
	and $-64, %rsp
	mov 8(%rbp), %rdi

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
2:	call tallyprof_count_miss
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
	ret $128
	.cfi_endproc
	.size tallyprof_fast_miss, . - tallyprof_fast_miss

	/* 0 until known, then negative if the system supports xsave. */
	.local has_xsave
	.comm has_xsave, 4, 4

	.section .note.GNU-stack, "", %progbits
