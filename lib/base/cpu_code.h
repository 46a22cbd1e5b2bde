// What an instruction does to the flow of control and to the stack, for code without unwind data.
//
// Each cpu_code_*.h defines these in namespace tally::cpu:
//   kInstructionBytes       how many bytes Decode may look at
//   kCallSizes              the sizes that a call can have
//   Decode(code, address)   the instruction whose bytes are `code`, and which runs at `address`
#pragma once

#include <array>
#include <cstdint>

#include "lib/base/cpu.h"

namespace tally::cpu {

// Arithmetic that could not lead to a stack address may be left out.
struct Instruction {
  enum class Flow : uint8_t {
    kStop,  // A trap, or no known instruction.
    kNext,
    kBranch,  // To `target`, or to the next.
    kJump,
    kCall,
    kReturn,    // Or a tail call. After the moves, kReturnRegister has the return address.
    kDispatch,  // A jump to an unknown place. The moves are those of a tail call.
  };
  struct Move {
    enum Kind : uint8_t {
      kSum,     // reg = base + offset
      kLoad,    // reg = the word at base + offset
      kStore,   // the word at base + offset = reg
      kChange,  // reg = something else
    };
    Kind kind;
    uint8_t reg;
    uint8_t base;
    int32_t offset;
  };

  // kNoRegister stands for any other value or place.
  static constexpr int kNoRegister = kRegisterCount;

  void Add(Move::Kind kind, unsigned reg, unsigned base = kNoRegister, int64_t offset = 0) {
    moves[move_count++] = {kind, static_cast<uint8_t>(reg), static_cast<uint8_t>(base),
                           static_cast<int32_t>(offset)};
  }

  Flow flow = Flow::kStop;
  uint8_t size = 0;
  uint8_t move_count = 0;
  std::array<Move, 3> moves = {};  // In order.
  uintptr_t target = 0;            // 0 if the instruction does not hold it.
};

}  // namespace tally::cpu

#if defined(__x86_64__)
#include "lib/base/cpu_code_x86_64.h"
#else
#include "lib/base/cpu_code_aarch64.h"
#endif
