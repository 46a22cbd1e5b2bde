#include "lib/unwind/frame_rule.h"

#include <iterator>

#include "lib/base/cpu.h"
#include "lib/unwind/frame_entries.h"

namespace tally {
namespace {

using dwarf::Common;
using dwarf::Reader;
using Kind = FrameRule::Kind;
using Saved = FrameRule::Saved;

// Expression operators (DW_OP_*).
constexpr uint8_t kDereference = 0x06;
constexpr uint8_t kRegisterBase = 0x70;

// Runs call-frame instructions up to one address, following three registers only.
class Interpreter {
 public:
  Interpreter(const Common& common, uintptr_t function_start, uintptr_t pc)
      : common_(common), location_(function_start), pc_(pc) {
    Run(common.instructions);
    initial_ = row_;
  }

  void Run(Reader code) {
    while (!code.done() && location_ <= pc_) Execute(code.Byte(), code);
    failed_ |= !code.ok();
  }

  FrameRule Result(uintptr_t function_start, uintptr_t function_end) const {
    Kind kind = row_.return_address.outermost ? Kind::kOutermost : row_.kind;
    if (failed_ || row_.return_address.lost) kind = Kind::kUnknown;
    return {kind,
            row_.cfa_register,
            row_.return_address.saved,
            row_.frame_pointer.saved,
            row_.cfa_offset,
            row_.return_address.offset,
            row_.frame_pointer.offset,
            function_start,
            function_end};
  }

 private:
  struct Column {
    int32_t offset = 0;
    Saved saved = Saved::kInRegister;
    bool lost = false;
    bool outermost = false;
  };
  struct Row {
    Kind kind = Kind::kUnknown;
    uint8_t cfa_register = 0;
    int32_t cfa_offset = 0;
    Column return_address;
    Column frame_pointer;
  };

  void Execute(uint8_t operation, Reader& code) {
    const uint8_t operand = operation & 0x3f;
    switch (operation >> 6) {
      case 1:  // advance_loc
        return Advance(operand);
      case 2:  // offset
        return SaveAtCfa(operand, static_cast<int64_t>(code.Unsigned()));
      case 3:  // restore
        return Restore(operand);
      default:
        return ExecuteExtended(operation, code);
    }
  }

  void ExecuteExtended(uint8_t operation, Reader& code) {
    constexpr uint32_t kTakesRegisterFirst = 0b0111'0111'0011'0011'1110'0000;
    const bool takes_register = operation < 32 && (kTakesRegisterFirst >> operation & 1) != 0;
    const uint64_t number = takes_register ? code.Unsigned() : 0;
    switch (operation) {
      case 0x00:  // nop
      case 0x2d:  // AARCH64_negate_ra_state: signatures are always stripped.
        return;
      case 0x01:  // set_loc
        location_ = code.Pointer(common_.pointer_encoding);
        return;
      case 0x02:  // advance_loc1
        return Advance(code.Byte());
      case 0x03:  // advance_loc2
        return Advance(code.Fixed<uint16_t>());
      case 0x04:  // advance_loc4
        return Advance(code.Fixed<uint32_t>());
      case 0x05:  // offset_extended
        return SaveAtCfa(number, static_cast<int64_t>(code.Unsigned()));
      case 0x06:  // restore_extended
        return Restore(number);
      case 0x07:  // undefined
        return Set(number, {.outermost = true});
      case 0x08:  // same_value
        return Set(number, {});
      case 0x09:  // register
      case 0x14:  // val_offset
      case 0x15:  // val_offset_sf
        code.Unsigned();
        return Set(number, {.lost = true});
      case 0x0a:  // remember_state
        if (remembered_count_ == std::size(remembered_)) return code.Fail();
        remembered_[remembered_count_++] = row_;
        return;
      case 0x0b:  // restore_state
        if (remembered_count_ == 0) return code.Fail();
        row_ = remembered_[--remembered_count_];
        return;
      case 0x0c:  // def_cfa
        return DefineCfa(number, static_cast<int64_t>(code.Unsigned()));
      case 0x0d:  // def_cfa_register
        return DefineCfa(number, row_.cfa_offset);
      case 0x0e:  // def_cfa_offset
        row_.cfa_offset = static_cast<int32_t>(code.Unsigned());
        return;
      case 0x0f:  // def_cfa_expression
        return DefineCfaByExpression(code.Take(code.Unsigned()));
      case 0x10:  // expression
        return SaveByExpression(number, code.Take(code.Unsigned()));
      case 0x11:  // offset_extended_sf
        return SaveAtCfa(number, code.Signed());
      case 0x12:  // def_cfa_sf
        return DefineCfa(number, Scaled(code.Signed()));
      case 0x13:  // def_cfa_offset_sf
        row_.cfa_offset = Scaled(code.Signed());
        return;
      case 0x16:  // val_expression
        code.Take(code.Unsigned());
        return Set(number, {.lost = true});
      case 0x2e:  // GNU_args_size
        code.Unsigned();
        return;
      default:
        return code.Fail();
    }
  }

  int32_t Scaled(int64_t factored) const {
    return static_cast<int32_t>(static_cast<uint64_t>(factored) * common_.data_factor);
  }
  void Advance(uint64_t factored) { location_ += factored * common_.code_factor; }

  void Set(uint64_t number, const Column& column) {
    if (number == common_.return_column) row_.return_address = column;
    if (number == cpu::kFrameRegister) row_.frame_pointer = column;
  }
  void SaveAtCfa(uint64_t number, int64_t factored) {
    Set(number, {Scaled(factored), Saved::kAtCfa});
  }
  void Restore(uint64_t number) {
    Set(number, number == cpu::kFrameRegister ? initial_.frame_pointer : initial_.return_address);
  }

  void DefineCfa(uint64_t number, int64_t offset, Kind kind = Kind::kOrdinary) {
    row_.kind = kind;
    row_.cfa_register = static_cast<uint8_t>(number);
    row_.cfa_offset = static_cast<int32_t>(offset);
  }

  // Compilers and linkers emit two expressions: one for a realigned stack, one for x86's PLT.
  void DefineCfaByExpression(Reader expression) {
    const uint8_t base = expression.Byte() - kRegisterBase;
    const int64_t offset = expression.Signed();
    const uint8_t next = expression.Byte();
    constexpr uint8_t kFromInstructionPointer = kRegisterBase + 16;
    if (next == kDereference && expression.done()) {
      DefineCfa(base, offset, Kind::kIndirect);
    } else if (next == kFromInstructionPointer) {
      const bool has_pushed_index = pc_ % 16 >= 11;
      DefineCfa(base, offset + (has_pushed_index ? 8 : 0));
    } else {
      row_.kind = Kind::kUnknown;
    }
  }

  void SaveByExpression(uint64_t number, Reader expression) {
    const bool from_frame_pointer = expression.Byte() == kRegisterBase + cpu::kFrameRegister;
    const auto offset = static_cast<int32_t>(expression.Signed());
    Set(number, {offset, Saved::kAtFramePointer, !from_frame_pointer || !expression.done()});
  }

  const Common& common_;
  uintptr_t location_;
  uintptr_t pc_;
  Row row_;
  Row initial_;
  Row remembered_[4];
  size_t remembered_count_ = 0;
  bool failed_ = false;
};

}  // namespace

FrameRule ReadFrameRule(const Module& module, uintptr_t pc) {
  const auto description = dwarf::FindDescription(module, pc);
  if (!description) return {};
  const auto& [common, start, size, instructions] = *description;
  Interpreter interpreter(common, start, pc);
  interpreter.Run(instructions);
  return interpreter.Result(start, start + size);
}

}  // namespace tally
