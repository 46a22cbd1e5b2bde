// See cpu.h.
#pragma once

#include <elf.h>
#include <sys/user.h>
#include <ucontext.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstddef>
#include <cstring>

#include "lib/base/cpu.h"

namespace tally::cpu {

inline constexpr int kStackRegister = 31;
inline constexpr int kFrameRegister = 29;
inline constexpr int kLinkRegister = 30;
inline constexpr int kPcRegister = 32;
inline constexpr int kReturnRegister = 30;
inline constexpr int kRegisterCount = 33;
inline constexpr int kSystemCallRegisters[] = {0, 1, 2, 3, 4, 5};
inline constexpr bool kHasOldConditionWaits = false;
inline constexpr size_t kContextInSignalFrame = sizeof(siginfo_t);

// Naming x30 as changed makes the function save its return address first, where a walk finds it.
[[gnu::always_inline]] inline Registers Here() {
  Registers here = {};
  asm volatile("mov %2, x29\n mov %1, sp\n adr %0, ."
               : "=r"(here.pc), "=r"(here.sp), "=r"(here.fp)
               :
               : "x30");
  return here;
}

[[gnu::always_inline]] inline void StorePreservedRegisters(uintptr_t* values) {
  asm volatile(
      "stp x19, x20, [%0, 19*8]\n stp x21, x22, [%0, 21*8]\n stp x23, x24, [%0, 23*8]\n"
      "stp x25, x26, [%0, 25*8]\n stp x27, x28, [%0, 27*8]\n str x29, [%0, 29*8]\n"
      "mov x16, sp\n adr x17, .\n stp x16, x17, [%0, 31*8]"
      :
      : "r"(values)
      : "x16", "x17", "x30", "memory");
}

// Clang's __builtin_dwarf_cfa gives the frame pointer, which here lies inside the frame.
[[gnu::always_inline]] inline uintptr_t CallerStackPointer() {
#ifdef __clang__
  return reinterpret_cast<uintptr_t>(__builtin_sponentry());
#else
  return reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
#endif
}

inline Registers FromContext(const ucontext_t& context) {
  const mcontext_t& saved = context.uc_mcontext;
  return {saved.pc, saved.sp, saved.regs[kFrameRegister], saved.regs[kLinkRegister]};
}

inline uintptr_t RegisterOf(const ucontext_t& context, unsigned number) {
  return number <= kLinkRegister ? context.uc_mcontext.regs[number] : 0;
}

inline bool IsSignalReturn(const uint8_t* code) {
  return std::memcmp(code, "\x68\x11\x80\xd2\x01\0\0\xd4", 8) == 0;  // mov x8, #139; svc #0
}

// A stub is `[bti c;] adrp x16, page; ldr x17, [x16, #offset]; add; [autia1716;] br x17`, and
// `code` may be any of those.
inline uintptr_t JumpSlot(const uint8_t* code) {
  constexpr uint32_t kBranchTarget = 0xd503245f;
  constexpr uintptr_t kAdrpPage = 4096;  // No real page is smaller, so all of it can be read.
  const auto* words = reinterpret_cast<const uint32_t*>(code);
  if (words[0] == kBranchTarget) ++words;
  for (int back = 0; (words[0] & 0x9f00001f) != 0x90000010; ++back, --words) {
    if (back == 4 || reinterpret_cast<uintptr_t>(words) % kAdrpPage == 0) return 0;
  }
  if ((words[1] & 0xffc003ff) != 0xf9400211) return 0;
  const uint64_t pages = (words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3);
  return (reinterpret_cast<uintptr_t>(words) & -kAdrpPage) +
         (static_cast<int64_t>(pages << 43) >> 31) + (words[1] >> 10 & 0xfff) * sizeof(uintptr_t);
}

inline uintptr_t StripSignature(uintptr_t return_address) {
  asm("mov x30, %0\n hint #7\n mov %0, x30" : "+r"(return_address) : : "x30");  // xpaclri
  return return_address;
}

// A signal between the two halves clears the exclusive monitor, and the loop starts again.
[[gnu::always_inline]] inline void Add(uint64_t& counter, uint64_t amount) {
  uint64_t value;
  uint32_t failed;
  asm("0: ldxr %0, %2\n add %0, %0, %3\n stxr %w1, %0, %2\n cbnz %w1, 0b"
      : "=&r"(value), "=&r"(failed), "+Q"(counter)
      : "r"(amount));
}

// glibc XORs two of them with a private guard, which a setjmp of our own reveals.
[[gnu::noinline]] inline Registers FromJumpBuffer(const __jmp_buf_tag& buffer) {
  constexpr int kFp = 10, kPc = 11, kSp = 13;
  jmp_buf own;
  _setjmp(own);
  const uintptr_t guard = own[0].__jmpbuf[kSp] ^ Here().sp;
  return {StripSignature(buffer.__jmpbuf[kPc] ^ guard), buffer.__jmpbuf[kSp] ^ guard,
          buffer.__jmpbuf[kFp], 0};
}

inline constexpr bool kHasFastCounts = false;
inline constexpr int kMapBelow2Gb = 0;
inline bool SetSpareSegment(uintptr_t) { return true; }

[[gnu::always_inline]] inline uint64_t Ticks() {
  uint64_t ticks;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

inline constexpr size_t kRedZone = 0;
inline constexpr std::array kPreservedRegisters = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
                                                   29, 72, 73, 74, 75, 76, 77, 78, 79};
inline constexpr bool kTlsFollowsDescriptor = true;
inline constexpr size_t kTlsTableOffset = 0;
inline constexpr int kVectorRegisterSet = NT_PRFPREG;

inline uintptr_t ThreadPointer() { return reinterpret_cast<uintptr_t>(__builtin_thread_pointer()); }

inline bool HasThreadPointer() {
  uintptr_t pointer;
  asm volatile("mrs %0, tpidr_el0" : "=r"(pointer));
  return pointer != 0;
}

inline uintptr_t StackPointerIn(const user_regs_struct& registers) { return registers.sp; }

inline RegisterAreas SavedRegisters(const ucontext_t& context) {
  return {std::as_bytes(std::span(context.uc_mcontext.regs)),
          std::as_bytes(std::span(context.uc_mcontext.__reserved, sizeof(fpsimd_context)))};
}

inline bool UndoInterruption(ucontext_t& context, const SystemCall& call) {
  mcontext_t& saved = context.uc_mcontext;
  if (saved.pc != call.next_pc || saved.sp != call.sp) return false;
  if (static_cast<int64_t>(saved.regs[0]) != -EINTR) return false;
  saved.regs[0] = call.first_argument;
  saved.pc -= 4;
  return true;
}

template <size_t kMore>
[[gnu::always_inline]] inline uintptr_t ReadThreadWord(intptr_t offset) {
  return *reinterpret_cast<const volatile uintptr_t*>(ThreadPointer() + offset + kMore);
}

}  // namespace tally::cpu
