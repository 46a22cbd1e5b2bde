#include "lib/unwind/register_file.h"

#include "lib/unwind/expression.h"

namespace tally {

using Column = FrameRow::Column;

RegisterFile::RegisterFile(const cpu::Registers& few) {
  Set(cpu::kPcRegister, few.pc);
  Set(cpu::kStackRegister, few.sp);
  Set(cpu::kFrameRegister, few.fp);
}

RegisterFile::RegisterFile(const ucontext_t& context) : RegisterFile(cpu::FromContext(context)) {
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    if (!Get(number)) Set(number, cpu::RegisterOf(context, number));
  }
}

std::optional<uintptr_t> RegisterFile::Find(const FrameRow& row, const Column& column,
                                            std::optional<uintptr_t> cfa,
                                            StackReader& stack) const {
  std::optional<uintptr_t> value;
  if (column.kind == Column::kExpression || column.kind == Column::kAtExpression) {
    value = dwarf::Evaluate(row.ExpressionOf(column), cfa, *this, stack);
  } else if (column.kind != Column::kUndefined) {
    value = column.kind == Column::kCfa || column.kind == Column::kAtCfa ? cfa : Get(column.reg);
    if (value) *value += column.offset;
  }
  const bool is_address = column.kind == Column::kAtCfa || column.kind == Column::kAtRegister ||
                          column.kind == Column::kAtExpression;
  if (value && is_address && !stack.Read(*value, *value)) return std::nullopt;
  return value;
}

bool RegisterFile::Leave(const FrameRow& row, bool interrupted, StackReader& stack) {
  auto cfa = Find(row, row.cfa, std::nullopt, stack);
  if (!cfa) return false;
  *cfa += row.cfa_addend;
  RegisterFile caller;
  caller.Set(cpu::kStackRegister, *cfa);
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    const Column& column = row.columns[number];
    if (column.kind != Column::kSame) {
      if (const auto value = Find(row, column, cfa, stack)) caller.Set(number, *value);
    } else if (number != cpu::kStackRegister && number != cpu::kPcRegister && Get(number)) {
      // Even one that the ABI lets a callee change: assembly relies on what its own helpers keep.
      caller.Set(number, values_[number]);
    }
  }
  const uintptr_t pc = cpu::StripSignature(caller.Get(row.return_column).value_or(0));
  if (pc == 0 || caller.sp() < sp() || (caller.sp() == sp() && !interrupted)) return false;
  caller.known_ &= ~(uint64_t{1} << row.return_column);
  caller.Set(cpu::kPcRegister, pc);
  *this = caller;
  return true;
}

}  // namespace tally
