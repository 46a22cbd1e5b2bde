/* What a plugin's entry calls, with the return address in x17 and its EntryData and id from x30 + 8.
   It looks for the slot, then tries tallyprof_count_callback, and then calls
   tallyprof_count_entry. It keeps every register but x15 to
   x17 and the flags; of the vectors, 128 bits. The offsets are those of plugin_abi.h. */
#define ENTRY_MISS tallyprof_counts_need_lprofiler__link_with_tallyprof_cc
#define FRAME 672

	.section tally_hooks, "ax", %progbits
	.globl ENTRY_MISS
	.type ENTRY_MISS, %function
	.balign 64
ENTRY_MISS:
	.cfi_startproc
	.cfi_undefined x30
	hint #34 /* bti c */
	sub sp, sp, #FRAME
	stp x0, x1, [sp]
	stp x2, x3, [sp, #16]
	add x0, x30, #12
	ldrsw x1, [x0]
	add x0, x0, x1
	ldar x0, [x0]
	mov x2, #0
	cbz x0, .Lnot_found
	mrs x1, tpidr_el0
	add x0, x0, x1
	ldr x2, [x30, #20]
	eor x2, x2, x17
	ldr x1, [x0, #24]
	add x2, x2, x1
	mov x1, x2
.Lnext_slot:
	ldr x3, [x0]
	and x3, x3, x1
	ldr x15, [x0, #8]
	add x3, x3, x15
	ldr x15, [x3], #8
	add x1, x1, #16
	cbz x15, .Lnot_found
	cmp x15, x2
	b.ne .Lnext_slot
0:	ldxr x15, [x3]
	add x15, x15, #1
	stxr w16, x15, [x3]
	cbnz w16, 0b
	str xzr, [x0, #24]
.Lresume:
	ldp x0, x1, [sp]
	ldp x2, x3, [sp, #16]
	add sp, sp, #FRAME
	ret

.macro move_others operation
	\operation x4, x5, [sp, #32]
	\operation x6, x7, [sp, #48]
	\operation x8, x9, [sp, #64]
	\operation x10, x11, [sp, #80]
	\operation x12, x13, [sp, #96]
	\operation x14, x18, [sp, #112]
	\operation x29, x30, [sp, #128]
.endm
.macro move_vectors operation
	add x15, sp, #160
	\operation {v0.2d - v3.2d}, [x15], #64
	\operation {v4.2d - v7.2d}, [x15], #64
	\operation {v8.2d - v11.2d}, [x15], #64
	\operation {v12.2d - v15.2d}, [x15], #64
	\operation {v16.2d - v19.2d}, [x15], #64
	\operation {v20.2d - v23.2d}, [x15], #64
	\operation {v24.2d - v27.2d}, [x15], #64
	\operation {v28.2d - v31.2d}, [x15]
.endm

.macro call function
	ldr x30, [sp, #136]
	add x0, x30, #8
	ldp x1, x2, [sp, #144]
	add x3, sp, #FRAME
	mov x4, x29
	bl \function
.endm

.Lnot_found:
	move_others stp
	stp x17, x2, [sp, #144]
	cbz x2, 1f
	call tallyprof_count_callback
	tbnz w0, #0, 2f
1:	move_vectors st1
	call tallyprof_count_entry
	move_vectors ld1
2:	move_others ldp
	b .Lresume
	.cfi_endproc
	.size ENTRY_MISS, . - ENTRY_MISS

	/* It suits branch protection, which a linker keeps only if every object says so. */
	.section .note.gnu.property, "a"
	.balign 8
	.long 4, 16, 5
	.asciz "GNU"
	.long 0xc0000000, 4, 3, 0

	.section .note.GNU-stack, "", %progbits
