#include "lib/unwind/frame_rule.h"

#include "lib/unwind/code_reader.h"
#include "lib/unwind/expression.h"
#include "lib/unwind/inferred_row.h"

namespace tally {
namespace {

using Column = FrameRow::Column;
using Kind = FrameRule::Kind;
using Saved = FrameRule::Saved;

// Whether the expression is the frame pointer + `offset`, or with `loads`, the word there.
bool IsFromFramePointer(dwarf::Reader expression, bool loads, int32_t& offset) {
  if (expression.Byte() != dwarf::kRegisterBase + cpu::kFrameRegister) return false;
  offset = static_cast<int32_t>(expression.Signed());
  if (loads && expression.Byte() != dwarf::kDereference) return false;
  return expression.ok() && expression.done();
}

// Fills in the offsets.
Kind Reduce(const FrameRow& row, FrameRule& rule) {
  const Column& return_address = row.columns[row.return_column];
  if (return_address.kind == Column::kUndefined) return Kind::kOutermost;
  if (return_address.kind != Column::kAtCfa || row.cfa.kind == Column::kAtRegister ||
      row.columns[cpu::kStackRegister].kind != Column::kSame) {
    return Kind::kGeneral;
  }
  rule.return_address_offset = return_address.offset;

  const bool indirect = row.cfa.kind == Column::kExpression;
  rule.cfa_offset = row.cfa.offset;
  rule.from_frame_pointer = indirect || row.cfa.reg == cpu::kFrameRegister;
  if (indirect ? !IsFromFramePointer(row.ExpressionOf(row.cfa), true, rule.cfa_offset)
               : !rule.from_frame_pointer && row.cfa.reg != cpu::kStackRegister) {
    return Kind::kGeneral;
  }

  const Column& frame_pointer = row.columns[cpu::kFrameRegister];
  rule.frame_pointer_offset = frame_pointer.offset;
  if (frame_pointer.kind == Column::kAtCfa) {
    rule.frame_pointer = Saved::kAtCfa;
  } else if (indirect && frame_pointer.kind == Column::kAtExpression &&
             IsFromFramePointer(row.ExpressionOf(frame_pointer), false,
                                rule.frame_pointer_offset)) {
    rule.frame_pointer = Saved::kAtFramePointer;
  } else if (frame_pointer.kind != Column::kSame) {
    return Kind::kGeneral;
  }
  return indirect ? Kind::kIndirect : Kind::kOrdinary;
}

}  // namespace

FrameRule ReadFrameRule(const Module& module, uintptr_t address) {
  FrameRule rule;
  FrameRow row;
  const bool has_row = ReadFrameRow(module, address - 1, row);
  rule.function_start = row.function_start;
  rule.function_end = row.function_end;
  rule.is_return_address = CodeReader().CallBefore(address).has_value();
  if (has_row) {
    rule.kind = Reduce(row, rule);
  } else if (rule.is_return_address) {
    row = {};
    int budget = kInstructionBudget;
    if (InferFrameRow(address, false, budget, row)) {
      rule.kind = Reduce(row, rule) == Kind::kOrdinary ? Kind::kInferred : Kind::kGeneral;
    }
  }
  return rule;
}

}  // namespace tally
