// Where a thread keeps pointers, on each CPU. For the leak checker.
//
//   kRedZone                        bytes below the stack pointer that a function may be using
//   kPreservedRegisters             DWARF numbers of the registers that a call preserves
//   kTlsTableOffset                 where the table of dynamic TLS is, from the thread pointer
//   kVectorRegisterSet              for PTRACE_GETREGSET
//   StackPointerIn(registers)       for a traced thread
//   SavedRegisters(context)         the general and vector registers that a signal interrupted
//   UndoInterruption(context, call) makes the thread repeat `call`, if that has failed with EINTR
#pragma once

#include <elf.h>
#include <sys/user.h>
#include <ucontext.h>

#include <array>
#include <cerrno>
#include <span>

#include "lib/base/cpu.h"

namespace tally::cpu {

// A system call in which a thread was asleep.
struct SystemCall {
  uintptr_t number;
  uintptr_t first_argument;
  uintptr_t sp;
  uintptr_t next_pc;
};

using RegisterAreas = std::array<std::span<const std::byte>, 2>;

#if defined(__x86_64__)

inline constexpr size_t kRedZone = 128;
inline constexpr std::array kPreservedRegisters = {3, 6, 12, 13, 14, 15};
inline constexpr size_t kTlsTableOffset = 8;
inline constexpr int kVectorRegisterSet = NT_X86_XSTATE;

inline uintptr_t StackPointerIn(const user_regs_struct& registers) { return registers.rsp; }

inline RegisterAreas SavedRegisters(const ucontext_t& context) {
  return {std::as_bytes(std::span(context.uc_mcontext.gregs)),
          std::as_bytes(std::span(context.uc_mcontext.fpregs->_xmm))};
}

inline void UndoInterruption(ucontext_t& context, const SystemCall& call) {
  const Registers now = FromContext(context);
  greg_t* saved = context.uc_mcontext.gregs;
  if (now.pc != call.next_pc || now.sp != call.sp || saved[REG_RAX] != -EINTR) return;
  saved[REG_RAX] = static_cast<greg_t>(call.number);
  saved[REG_RIP] -= 2;
}

#else

inline constexpr size_t kRedZone = 0;
inline constexpr std::array kPreservedRegisters = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
                                                   29, 72, 73, 74, 75, 76, 77, 78, 79};
inline constexpr size_t kTlsTableOffset = 0;
inline constexpr int kVectorRegisterSet = NT_PRFPREG;

inline uintptr_t StackPointerIn(const user_regs_struct& registers) { return registers.sp; }

inline RegisterAreas SavedRegisters(const ucontext_t& context) {
  return {std::as_bytes(std::span(context.uc_mcontext.regs)),
          std::as_bytes(std::span(context.uc_mcontext.__reserved, sizeof(fpsimd_context)))};
}

inline void UndoInterruption(ucontext_t& context, const SystemCall& call) {
  mcontext_t& saved = context.uc_mcontext;
  if (saved.pc != call.next_pc || saved.sp != call.sp) return;
  if (static_cast<int64_t>(saved.regs[0]) != -EINTR) return;
  saved.regs[0] = call.first_argument;
  saved.pc -= 4;
}

#endif

}  // namespace tally::cpu
