#include "lib/unwind/inferred_row.h"

#include <algorithm>
#include <iterator>

#include "lib/unwind/code_reader.h"

namespace tally {
namespace {

using Column = FrameRow::Column;
using Flow = cpu::Instruction::Flow;
using Move = cpu::Instruction::Move;

// In terms of a base: a register as it was at the start, or a stack pointer that code has aligned.
struct Value {
  enum Kind : uint8_t {
    kUnknown,
    kSum,         // base + offset
    kWord,        // The word there, + addend.
    kWordAtWord,  // The word there in turn.
  };

  bool operator==(const Value&) const = default;

  Value Plus(int32_t amount) const {
    if (kind != kSum && kind != kWord) return amount == 0 ? *this : Value();
    Value sum = *this;
    const bool overflows = kind == kSum ? __builtin_add_overflow(offset, amount, &sum.offset)
                                        : __builtin_add_overflow(addend, amount, &sum.addend);
    return overflows ? Value() : sum;
  }

  Value Loaded() const {
    if (kind != kSum && kind != kWord) return {};
    return {kind == kSum ? kWord : kWordAtWord, base, addend, offset};
  }

  bool is_from_register() const { return kind != kUnknown && base < cpu::kRegisterCount; }

  Kind kind = kUnknown;
  uint8_t base = 0;
  int16_t addend = 0;
  int32_t offset = 0;
};

// The registers and the stack, along one way through the code.
class Path {
 public:
  explicit Path(bool interrupted) {
    for (uint8_t number = 0; number < cpu::kRegisterCount; ++number) {
      registers_[number] = {Value::kSum, number};
    }
    if (!interrupted) PassCall();
  }

  void Apply(const Move& move) {
    const Value sum = registers_[move.base].Plus(move.offset);
    if (move.kind == Move::kStore) return Store(sum, registers_[move.reg]);
    if (move.reg == cpu::Instruction::kNoRegister) return;
    registers_[move.reg] = move.kind == Move::kLoad ? Load(sum) : sum;
    if (sp().kind == Value::kUnknown && last_base_ < UINT8_MAX) {
      registers_[cpu::kStackRegister] = {Value::kSum, ++last_base_};
    }
  }

  // Code that uses another register after a call knows that the callee keeps it.
  void PassCall() {
    registers_[cpu::kReturnRegister] = {};
    if (sp().kind == Value::kSum && sp().base == cpu::kStackRegister) {
      highest_call_ = std::max<int64_t>(highest_call_, sp().offset);
    }
  }

  bool HasPopped() const { return sp().base != cpu::kStackRegister || sp().offset > 0; }

  // After a return.
  bool Describe(FrameRow& row) const {
    if (!sp().is_from_register() || sp().kind == Value::kWordAtWord) return false;
    const bool is_sum = sp().kind == Value::kSum;
    // A function that calls has a frame. Otherwise the call was one that never returns, and the
    // path has run on into the next function.
    constexpr int kSmallestFrame = 16;
    if (is_sum && sp().base == cpu::kStackRegister &&
        sp().offset < highest_call_ + kSmallestFrame) {
      return false;
    }
    if (ColumnOf(cpu::kReturnRegister).kind == Column::kUndefined) return false;
    row.cfa = {is_sum ? Column::kRegister : Column::kAtRegister, sp().base, 0, sp().offset};
    row.cfa_addend = sp().addend;
    row.columns[cpu::kReturnRegister] = ColumnOf(cpu::kReturnRegister);
    for (const int number : cpu::kPreservedRegisters) {
      if (number < cpu::kRegisterCount) row.columns[number] = ColumnOf(number);
    }
    return true;
  }

 private:
  struct Slot {
    Value address;
    Value value;
  };

  const Value& sp() const { return registers_[cpu::kStackRegister]; }

  Column ColumnOf(unsigned number) const {
    const Value& value = registers_[number];
    if (!value.is_from_register()) return {Column::kUndefined};
    if (value.kind == Value::kSum) {
      if (value.base == number && value.offset == 0) return {};
      return {Column::kRegister, value.base, 0, value.offset};
    }
    if (value.kind == Value::kWord && value.addend == 0) {
      if (sp().kind != Value::kSum || value.base != sp().base) {
        return {Column::kAtRegister, value.base, 0, value.offset};
      }
      return {Column::kAtCfa, 0, 0, static_cast<int32_t>(int64_t{value.offset} - sp().offset)};
    }
    const bool is_near_cfa = value.kind == Value::kWordAtWord && sp().kind == Value::kWord &&
                             value.base == sp().base && value.offset == sp().offset;
    if (!is_near_cfa) return {Column::kUndefined};
    return {Column::kAtCfa, 0, 0, value.addend - sp().addend};
  }

  size_t IndexOf(const Value& address) const {
    size_t index = 0;
    while (index < slot_count_ && slots_[index].address != address) ++index;
    return index;
  }

  // The stores that matter are a prologue's, which come first.
  void Store(const Value& address, const Value& value) {
    if (address.kind != Value::kSum || address.base != sp().base) return;
    const size_t index = IndexOf(address);
    if (index == std::size(slots_)) return;
    slots_[index] = {address, value};
    if (index == slot_count_) ++slot_count_;
  }

  Value Load(const Value& address) const {
    const size_t index = IndexOf(address);
    return index < slot_count_ ? slots_[index].value : address.Loaded();
  }

  Value registers_[cpu::kRegisterCount + 1];  // The last is kNoRegister.
  Slot slots_[14];
  size_t slot_count_ = 0;
  uint8_t last_base_ = cpu::kRegisterCount;
  int64_t highest_call_ = INT32_MIN;  // The stack pointer there.
};

// Every way to a return gives the same answer. Choosing at random gets out of any loop that has an
// exit, and needs no memory of where the path has been.
class Chooser {
 public:
  bool Takes(bool backwards) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return state_ >> 61 < (backwards ? 1 : 4);
  }

 private:
  uint64_t state_ = 0;
};

enum class Outcome { kFound, kDeadEnd, kOnlyDeadEnd };

// With `guesses`, a jump to an unknown place is a tail call if it ends an epilogue, and otherwise a
// switch, one of whose cases comes next.
[[gnu::noinline]] Outcome Follow(uintptr_t at, bool interrupted, bool guesses, Chooser& chooser,
                                 int& budget, FrameRow& row) {
  Path path(interrupted);
  CodeReader code;
  Outcome failure = Outcome::kOnlyDeadEnd;
  while (budget > 0) {
    --budget;
    const cpu::Instruction instruction = code.At(at);
    const Flow flow = instruction.flow;
    if (flow == Flow::kStop || (flow == Flow::kDispatch && !guesses)) break;
    if (flow == Flow::kDispatch && !path.HasPopped()) {
      at += instruction.size;
      continue;
    }
    for (size_t index = 0; index < instruction.move_count; ++index) {
      path.Apply(instruction.moves[index]);
    }
    if (flow == Flow::kReturn || flow == Flow::kDispatch) {
      return path.Describe(row) ? Outcome::kFound : failure;
    }
    if (flow == Flow::kCall) path.PassCall();
    if (flow == Flow::kBranch) failure = Outcome::kDeadEnd;
    const bool jumps =
        flow == Flow::kJump || (flow == Flow::kBranch && chooser.Takes(instruction.target <= at));
    at = jumps ? instruction.target : at + instruction.size;
  }
  return failure;
}

}  // namespace

bool InferFrameRow(uintptr_t pc, bool interrupted, int& budget, FrameRow& row) {
  constexpr int kMostPaths = 16;
  Chooser chooser;
  const auto search = [&](bool guesses) {
    Outcome outcome = Outcome::kDeadEnd;
    for (int tried = 0; tried < kMostPaths && outcome == Outcome::kDeadEnd; ++tried) {
      outcome = Follow(pc, interrupted, guesses, chooser, budget, row);
    }
    return outcome == Outcome::kFound;
  };
  // A row for a return address is kept, and is checked less.
  return search(false) || (interrupted && search(true));
}

}  // namespace tally
