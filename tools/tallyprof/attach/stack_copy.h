// What a sample holds before it is unwound, and all that attaching knows of each CPU.
#pragma once

#include <sys/user.h>

#include <array>
#include <optional>
#include <string_view>

#include "lib/base/cpu.h"

namespace tally::launcher {

// The most that one of perf's records can hold.
inline constexpr size_t kStackBytes = 64'000;

struct StackCopy {
  uint64_t pc() const { return *registers[cpu::kPcRegister]; }
  uint64_t sp() const { return *registers[cpu::kStackRegister]; }

  pid_t tid = 0;
  std::array<std::optional<uint64_t>, cpu::kRegisterCount> registers = {};  // By DWARF's numbers.
  std::string_view bytes = {};                                              // From sp upwards.
};

#ifdef __x86_64__

// perf's mask of the general registers, and the number of each in the order of its samples.
inline constexpr uint64_t kPerfRegisterMask = 0xff01ff;
inline constexpr std::array kPerfRegisters = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                              8, 9, 10, 11, 12, 13, 14, 15};

inline void TakeRegisters(const user_regs_struct& r, StackCopy& copy) {
  copy.registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                    r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

// The system call that a stopped thread is about to leave with EINTR.
inline std::optional<int64_t> InterruptedCall(const user_regs_struct& r) {
  return static_cast<int64_t>(r.rax) == -EINTR ? std::optional<int64_t>(r.orig_rax) : std::nullopt;
}

// Has the kernel make that call again, unless a signal's handler runs first.
inline void RestartCall(user_regs_struct& r) {
  constexpr int kRestartUnlessHandled = 514;  // ERESTARTNOHAND
  r.rax = -int64_t{kRestartUnlessHandled};
}

#else

inline constexpr uint64_t kPerfRegisterMask = (uint64_t{1} << cpu::kRegisterCount) - 1;
inline constexpr auto kPerfRegisters = [] {
  std::array<int, cpu::kRegisterCount> numbers;
  for (int number = 0; number < cpu::kRegisterCount; ++number) numbers[number] = number;
  return numbers;
}();

inline void TakeRegisters(const user_regs_struct& r, StackCopy& copy) {
  for (int number = 0; number < cpu::kStackRegister; ++number)
    copy.registers[number] = r.regs[number];
  copy.registers[cpu::kStackRegister] = r.sp;
  copy.registers[cpu::kPcRegister] = r.pc;
}

// The result has overwritten the call's first argument, so it cannot be made again.
inline std::optional<int64_t> InterruptedCall(const user_regs_struct&) { return std::nullopt; }
inline void RestartCall(user_regs_struct&) {}

#endif

}  // namespace tally::launcher
