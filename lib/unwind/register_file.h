#pragma once

#include <array>
#include <optional>

#include "lib/base/cpu.h"
#include "lib/unwind/frame_row.h"
#include "lib/unwind/stack_reader.h"

namespace tally {

// Those general registers of one frame whose values are known. Async-signal-safe.
class RegisterFile {
 public:
  RegisterFile() {}  // NOLINT(modernize-use-equals-default): leaves the values unwritten.
  explicit RegisterFile(const cpu::Registers& few);
  explicit RegisterFile(const ucontext_t& context);

  // Becomes the frame of the calling function, at this point.
  [[gnu::always_inline]] void MoveHere() {
    cpu::StorePreservedRegisters(values_.data());
    known_ = kPreserved;
  }

  void Set(unsigned number, uintptr_t value) {
    values_[number] = value;
    known_ |= uint64_t{1} << number;
  }
  void ForgetFramePointer() { known_ &= ~(uint64_t{1} << cpu::kFrameRegister); }

  bool empty() const { return known_ == 0; }
  uintptr_t pc() const { return values_[cpu::kPcRegister]; }
  uintptr_t sp() const { return values_[cpu::kStackRegister]; }
  cpu::Registers few() const { return {pc(), sp(), Get(cpu::kFrameRegister).value_or(0), 0}; }

  std::optional<uintptr_t> Get(uint64_t number) const {
    if (number >= cpu::kRegisterCount || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }

  // Becomes the caller's frame. False, with no change, if the row does not lead to one further out.
  // Only an interrupted frame can be empty, so every walk ends.
  bool Leave(const FrameRow& row, bool interrupted, StackReader& stack);

 private:
  // A bit for each register that has a meaning at a return address.
  static constexpr uint64_t kPreserved = [] {
    uint64_t bits = uint64_t{1} << cpu::kStackRegister | uint64_t{1} << cpu::kPcRegister;
    for (const int number : cpu::kPreservedRegisters) {
      if (number < cpu::kRegisterCount) bits |= uint64_t{1} << number;
    }
    return bits;
  }();

  std::optional<uintptr_t> Find(const FrameRow& row, const FrameRow::Column& column,
                                std::optional<uintptr_t> cfa, StackReader& stack) const;

  std::array<uintptr_t, cpu::kRegisterCount> values_;
  uint64_t known_ = 0;
};

}  // namespace tally
