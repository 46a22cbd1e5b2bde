// See cpu.h.
#pragma once

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csetjmp>
#include <cstddef>
#include <cstring>
#include <iterator>

#include "lib/base/cpu.h"

namespace tally::cpu {

inline constexpr int kStackRegister = 7;
inline constexpr int kFrameRegister = 6;
inline constexpr int kLinkRegister = -1;
inline constexpr int kPcRegister = 16;
inline constexpr int kReturnRegister = 16;
inline constexpr int kRegisterCount = 17;
inline constexpr int kSystemCallRegisters[] = {5, 4, 1, 10, 8, 9};
inline constexpr bool kHasOldConditionWaits = true;
inline constexpr size_t kContextInSignalFrame = 0;

[[gnu::always_inline]] inline Registers Here() {
  Registers here = {};
  // rbp comes first, since the compiler may choose it for an output.
  asm volatile("mov %%rbp, %2\n mov %%rsp, %1\n lea 0(%%rip), %0"
               : "=r"(here.pc), "=r"(here.sp), "=r"(here.fp));
  return here;
}

[[gnu::always_inline]] inline void StorePreservedRegisters(uintptr_t* values) {
  asm volatile(
      "mov %%rbx, 3*8(%0)\n mov %%rbp, 6*8(%0)\n mov %%rsp, 7*8(%0)\n mov %%r12, 12*8(%0)\n"
      "mov %%r13, 13*8(%0)\n mov %%r14, 14*8(%0)\n mov %%r15, 15*8(%0)\n"
      "lea 0(%%rip), %%rax\n mov %%rax, 16*8(%0)"
      :
      : "D"(values)
      : "rax", "memory");
}

[[gnu::always_inline]] inline uintptr_t CallerStackPointer() {
  return reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
}

inline Registers FromContext(const ucontext_t& context) {
  const auto* saved = reinterpret_cast<const uintptr_t*>(context.uc_mcontext.gregs);
  return {saved[REG_RIP], saved[REG_RSP], saved[REG_RBP], 0};
}

inline uintptr_t RegisterOf(const ucontext_t& context, unsigned number) {
  static constexpr int kSlots[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                   REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                   REG_R12, REG_R13, REG_R14, REG_R15};
  return number < std::size(kSlots) ? context.uc_mcontext.gregs[kSlots[number]] : 0;
}

inline bool IsSignalReturn(const uint8_t* code) {
  return std::memcmp(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9) == 0;  // mov $15, %rax; syscall
}

inline uintptr_t JumpSlot(const uint8_t* code) {
  if (std::memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0) code += 4;  // endbr64
  if (code[0] == 0xf2) code += 1;                                // bnd
  if (code[0] != 0xff || code[1] != 0x25) return 0;              // jmp *offset(%rip)
  int32_t offset;
  std::memcpy(&offset, code + 2, sizeof offset);
  return reinterpret_cast<uintptr_t>(code) + 6 + offset;
}

inline uintptr_t StripSignature(uintptr_t return_address) { return return_address; }

[[gnu::always_inline]] inline void Add(uint64_t& counter, uint64_t amount) {
  asm("addq %1, %0" : "+m"(counter) : "er"(amount));
}

// glibc stores each XORed with the thread's pointer guard, then rotated.
inline Registers FromJumpBuffer(const __jmp_buf_tag& buffer) {
  const auto read = [&](int slot) {
    uintptr_t value = buffer.__jmpbuf[slot];
    asm("ror $17, %0\n xor %%fs:0x30, %0" : "+r"(value));
    return value;
  };
  return {read(7), read(6), read(1), 0};
}

inline constexpr bool kHasFastCounts = true;
inline constexpr int kMapBelow2Gb = MAP_32BIT;

// The system call refuses a negative base, which the instruction takes.
inline bool SetSpareSegment(uintptr_t base) {
  if (syscall(SYS_arch_prctl, ARCH_SET_GS, base) == 0) return true;
  if ((getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) == 0) return false;
  asm volatile("wrgsbase %0" : : "r"(base));
  return true;
}

[[gnu::always_inline]] inline uint64_t Ticks() { return __builtin_ia32_rdtsc(); }

inline constexpr size_t kRedZone = 128;
inline constexpr std::array kPreservedRegisters = {3, 6, 12, 13, 14, 15};
inline constexpr bool kTlsFollowsDescriptor = false;
inline constexpr size_t kTlsTableOffset = 8;
inline constexpr int kVectorRegisterSet = NT_X86_XSTATE;

inline uintptr_t ThreadPointer() {
  uintptr_t pointer;
  asm("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

template <size_t kMore>
[[gnu::always_inline]] inline uintptr_t ReadThreadWord(intptr_t offset) {
  uintptr_t word;
  asm volatile("mov %%fs:%c2(%1), %0" : "=r"(word) : "r"(offset), "i"(kMore));
  return word;
}

inline bool HasThreadPointer() {
  uintptr_t base = 0;
  long result = SYS_arch_prctl;
  asm("syscall" : "+a"(result), "+m"(base) : "D"(ARCH_GET_FS), "S"(&base) : "rcx", "r11");
  return result != 0 || base != 0;
}

inline uintptr_t StackPointerIn(const user_regs_struct& registers) { return registers.rsp; }

inline RegisterAreas SavedRegisters(const ucontext_t& context) {
  return {std::as_bytes(std::span(context.uc_mcontext.gregs)),
          std::as_bytes(std::span(context.uc_mcontext.fpregs->_xmm))};
}

inline bool UndoInterruption(ucontext_t& context, const SystemCall& call) {
  const Registers now = FromContext(context);
  greg_t* saved = context.uc_mcontext.gregs;
  if (now.pc != call.next_pc || now.sp != call.sp || saved[REG_RAX] != -EINTR) return false;
  saved[REG_RAX] = static_cast<greg_t>(call.number);
  saved[REG_RIP] -= 2;
  return true;
}

}  // namespace tally::cpu
