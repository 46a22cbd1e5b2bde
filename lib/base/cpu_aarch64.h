// See cpu.h.
#pragma once

#include <ucontext.h>

#include <csetjmp>
#include <csignal>
#include <cstddef>
#include <cstring>

#include "lib/base/cpu.h"

namespace tally::cpu {

inline constexpr int kStackRegister = 31;
inline constexpr int kFrameRegister = 29;
inline constexpr int kLinkRegister = 30;
inline constexpr size_t kContextInSignalFrame = sizeof(siginfo_t);

[[gnu::always_inline]] inline Registers Here() {
  Registers here;
  asm volatile("stp x29, x30, [%2]\n mov %1, sp\n adr %0, ."
               : "=&r"(here.pc), "=&r"(here.sp)
               : "r"(&here.fp)
               : "memory");
  return here;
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

// A stub is `adrp x16, page; ldr x17, [x16, #offset]; add; br x17`, aligned to 16 bytes.
inline uintptr_t JumpSlot(const uint8_t* code) {
  const uintptr_t stub = reinterpret_cast<uintptr_t>(code) & ~uintptr_t{15};
  const auto* words = reinterpret_cast<const uint32_t*>(stub);
  if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211) return 0;
  const uint64_t pages = (words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3);
  return (stub & ~uintptr_t{0xfff}) + (static_cast<int64_t>(pages << 43) >> 31) +
         (words[1] >> 10 & 0xfff) * 8;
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

inline constexpr int kMapBelow2Gb = 0;
inline bool SetSpareSegment(uintptr_t) { return false; }

[[gnu::always_inline]] inline uint64_t Ticks() {
  uint64_t ticks;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

}  // namespace tally::cpu
