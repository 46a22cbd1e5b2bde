// All that is known of how one instruction's frame leads to its caller's: a row of DWARF's table.
#pragma once

#include <array>
#include <cstdint>

#include "lib/base/cpu.h"
#include "lib/base/modules.h"
#include "lib/unwind/dwarf_reader.h"

namespace tally {

// The canonical frame address (CFA) is the stack pointer that the caller had just before the call.
struct FrameRow {
  // Where a value of the caller's is.
  struct Column {
    enum Kind : uint8_t {
      kSame,
      kUndefined,
      kAtCfa,         // In the word at CFA + offset.
      kCfa,           // It is CFA + offset.
      kAtRegister,    // In the word at reg + offset.
      kRegister,      // It is reg + offset.
      kAtExpression,  // In the word whose address the expression gives.
      kExpression,
    };
    Kind kind = kSame;
    uint8_t reg = 0;
    uint16_t size = 0;   // Of an expression.
    int32_t offset = 0;  // That of an expression counts from `expressions`.
  };

  dwarf::Reader ExpressionOf(const Column& column) const {
    return {expressions + column.offset, expressions + column.offset + column.size};
  }

  Column cfa = {Column::kUndefined};
  int32_t cfa_addend = 0;
  std::array<Column, cpu::kRegisterCount> columns = {};
  unsigned return_column = cpu::kReturnRegister;
  uintptr_t expressions = 0;
  uintptr_t function_start = 0;
  uintptr_t function_end = 0;
};

// Fills a fresh row from the module's .eh_frame; false if that has none for `pc`. It reads only
// inside the segment that holds the unwind data, however wrong that data is. Async-signal-safe.
bool ReadFrameRow(const Module& module, uintptr_t pc, FrameRow& row);

}  // namespace tally
