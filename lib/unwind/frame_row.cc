#include "lib/unwind/frame_row.h"

#include <algorithm>

#include "lib/unwind/frame_entries.h"

namespace tally {
namespace {

using dwarf::Common;
using dwarf::Reader;
using Column = FrameRow::Column;

// Runs call-frame instructions up to one address.
class Interpreter {
 public:
  Interpreter(const Common& common, uintptr_t pc, FrameRow& row)
      : common_(common), location_(row.function_start), pc_(pc), row_(row) {}

  bool Run(const Reader& instructions) {
    if (!RunPart(common_.instructions)) return false;
    initial_ = row_.columns;
    return RunPart(instructions);
  }

 private:
  // A signal stack has no room for remembered rows. So what lies between remember_state and
  // restore_state is passed over, and is run after all only if the address turns out to be there.
  bool RunPart(Reader code) {
    constexpr int kMostNested = 32;
    for (int nested = 0; nested < kMostNested; ++nested) {
      Reader remembered = code;
      uintptr_t remembered_location = location_;
      while (!code.done() && location_ <= pc_) {
        const bool was_passing = passing_ != 0;
        Execute(code.Byte(), code);
        if (passing_ == 0 || was_passing) continue;
        remembered = code;
        remembered_location = location_;
      }
      if (passing_ == 0 || !code.ok()) return code.ok();
      code = remembered;
      location_ = remembered_location;
      passing_ = 0;
    }
    return false;
  }

  void Execute(uint8_t operation, Reader& code) {
    const uint8_t operand = operation & 0x3f;
    switch (operation >> 6) {
      case 1:  // advance_loc
        return Advance(operand);
      case 2:  // offset
        return Set(operand, FromCfa(Column::kAtCfa, code.Unsigned()));
      case 3:  // restore
        return Restore(operand);
      default:
        return ExecuteExtended(operation, code);
    }
  }

  void ExecuteExtended(uint8_t operation, Reader& code) {
    constexpr uint64_t kTakesRegisterFirst = uint64_t{1} << 0x2f | 0b0111'0111'0011'0011'1110'0000;
    const uint64_t number = (kTakesRegisterFirst >> operation & 1) != 0 ? code.Unsigned() : 0;
    switch (operation) {
      case 0x00:  // nop
      case 0x2c:  // AARCH64_negate_ra_state_with_pc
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
        return Set(number, FromCfa(Column::kAtCfa, code.Unsigned()));
      case 0x06:  // restore_extended
        return Restore(number);
      case 0x07:  // undefined
        return Set(number, {Column::kUndefined});
      case 0x08:  // same_value
        return Set(number, {});
      case 0x09:  // register
        return Set(number, FromRegister(code.Unsigned(), 0));
      case 0x0a:  // remember_state
        ++passing_;
        return;
      case 0x0b:  // restore_state
        if (passing_ == 0) return code.Fail();
        --passing_;
        return;
      case 0x0c:  // def_cfa
        return DefineCfa(number, code.Unsigned());
      case 0x0d:  // def_cfa_register
        return DefineCfa(number, cfa_offset_);
      case 0x0e:  // def_cfa_offset
        return MoveCfa(code.Unsigned());
      case 0x0f:  // def_cfa_expression
        if (const Column cfa = TakeExpression(Column::kExpression, code); passing_ == 0) {
          row_.cfa = cfa;
        }
        return;
      case 0x10:  // expression
        return Set(number, TakeExpression(Column::kAtExpression, code));
      case 0x11:  // offset_extended_sf
        return Set(number, FromCfa(Column::kAtCfa, code.Signed()));
      case 0x12:  // def_cfa_sf
        return DefineCfa(number, Scaled(code.Signed()));
      case 0x13:  // def_cfa_offset_sf
        return MoveCfa(Scaled(code.Signed()));
      case 0x14:  // val_offset
        return Set(number, FromCfa(Column::kCfa, code.Unsigned()));
      case 0x15:  // val_offset_sf
        return Set(number, FromCfa(Column::kCfa, code.Signed()));
      case 0x16:  // val_expression
        return Set(number, TakeExpression(Column::kExpression, code));
      case 0x2e:  // GNU_args_size
        code.Unsigned();
        return;
      case 0x2f:  // GNU_negative_offset_extended
        return Set(number, FromCfa(Column::kAtCfa, -code.Unsigned()));
      default:
        return code.Fail();
    }
  }

  uint64_t Scaled(uint64_t factored) const { return factored * common_.data_factor; }
  void Advance(uint64_t factored) { location_ += factored * common_.code_factor; }

  Column FromCfa(Column::Kind kind, uint64_t factored) const {
    return {kind, 0, 0, static_cast<int32_t>(Scaled(factored))};
  }
  static Column FromRegister(uint64_t number, uint64_t offset) {
    const auto reg = static_cast<uint8_t>(std::min<uint64_t>(number, cpu::kRegisterCount));
    return {Column::kRegister, reg, 0, static_cast<int32_t>(offset)};
  }
  Column TakeExpression(Column::Kind kind, Reader& code) const {
    const uint64_t size = code.Unsigned();
    const uintptr_t start = code.Take(size).position();
    const auto offset = static_cast<int32_t>(start - row_.expressions);
    if (size > UINT16_MAX || row_.expressions + offset != start) code.Fail();
    return {kind, 0, static_cast<uint16_t>(size), offset};
  }

  void Set(uint64_t number, const Column& column) {
    if (passing_ == 0 && number < cpu::kRegisterCount) row_.columns[number] = column;
  }
  void Restore(uint64_t number) {
    if (number < cpu::kRegisterCount) Set(number, initial_[number]);
  }

  void DefineCfa(uint64_t number, uint64_t offset) {
    if (passing_ != 0) return;
    row_.cfa = FromRegister(number, offset);
    cfa_offset_ = offset;
  }
  void MoveCfa(uint64_t offset) {
    if (passing_ != 0) return;
    if (row_.cfa.kind == Column::kRegister) row_.cfa.offset = static_cast<int32_t>(offset);
    cfa_offset_ = offset;
  }

  const Common& common_;
  uintptr_t location_;
  uintptr_t pc_;
  FrameRow& row_;
  decltype(FrameRow::columns) initial_ = {};
  uint64_t cfa_offset_ = 0;  // Assemblers expect it to outlast an expression.
  size_t passing_ = 0;       // How many remember_states are open.
};

}  // namespace

bool ReadFrameRow(const Module& module, uintptr_t pc, FrameRow& row) {
  const auto description = dwarf::FindDescription(module, pc);
  if (!description) return false;
  const auto& [common, start, size, instructions] = *description;
  row.function_start = start;
  row.function_end = start + size;
  row.expressions = instructions.position();
  if (common.return_column >= cpu::kRegisterCount) return false;
  row.return_column = static_cast<unsigned>(common.return_column);
  return Interpreter(common, pc, row).Run(instructions) && row.cfa.kind != Column::kUndefined;
}

}  // namespace tally
