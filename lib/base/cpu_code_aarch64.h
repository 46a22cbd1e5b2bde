// See cpu_code.h. Encodings are those of Arm's manual for the A profile, chapter C4.
#pragma once

#include <cstring>

#include "lib/base/cpu_code.h"

namespace tally::cpu {

inline constexpr size_t kInstructionBytes = 4;
inline constexpr std::array kCallSizes = {4};

inline int64_t SignedField(uint32_t word, int lowest, int bits) {
  return static_cast<int32_t>(word << (32 - lowest - bits)) >> (32 - bits);
}

// In most places, 31 means zero and not the stack pointer.
inline unsigned DataRegister(uint32_t word, int lowest) {
  const unsigned number = word >> lowest & 31;
  return number != kStackRegister ? number : Instruction::kNoRegister;
}

inline void AddTransfers(uint32_t word, Instruction& out) {
  using Move = Instruction::Move;
  const unsigned base = word >> 5 & 31;
  const unsigned size = word >> 30;
  const bool is_vector = (word >> 26 & 1) != 0;
  const bool is_pair = (word & 0x3a000000) == 0x28000000;
  unsigned indexing = 0;  // 1: the base moves afterwards; 3: it moves first.
  int64_t offset;
  if (is_pair) {
    indexing = word >> 23 & 3;
    offset = SignedField(word, 15, 7) * (4 << (is_vector ? size : size / 2));
  } else if ((word & 0x3b200000) == 0x38000000) {
    indexing = word >> 10 & 3;
    offset = SignedField(word, 12, 9);
  } else if ((word & 0x3b000000) == 0x39000000) {
    offset = (word >> 10 & 0xfff) << size;
  } else {
    return;
  }
  const bool moves_base = indexing % 2 == 1;
  if (moves_base) out.Add(Move::kSum, base, base, offset);
  if (is_vector || (is_pair ? size != 2 : size != 3 || (word >> 23 & 1) != 0)) return;
  const int64_t place = !moves_base ? offset : indexing == 1 ? -offset : 0;
  const Move::Kind kind = (word >> 22 & 1) != 0 ? Move::kLoad : Move::kStore;
  out.Add(kind, DataRegister(word, 0), base, place);
  if (is_pair) out.Add(kind, DataRegister(word, 10), base, place + 8);
}

inline void AddArithmetic(uint32_t word, Instruction& out) {
  using Move = Instruction::Move;
  if ((word & 0xbf800000) == 0x91000000) {  // add or sub, of a constant
    const int64_t amount = (word >> 10 & 0xfff) << (word >> 22 & 1) * 12;
    out.Add(Move::kSum, word & 31, word >> 5 & 31, (word >> 30 & 1) != 0 ? -amount : amount);
  } else if ((word & 0xffe0ffe0) == 0xaa0003e0) {  // mov
    out.Add(Move::kSum, DataRegister(word, 0), DataRegister(word, 16));
  } else if ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000 ||
             (word & 0xffa0f800) == 0x04205000) {  // add, sub, and, addvl: these can write sp
    out.Add(Move::kChange, word & 31);
  } else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000) {
    out.Add(Move::kChange, DataRegister(word, 0));
  }
}

inline Instruction Decode(const uint8_t* code, uintptr_t address) {
  using Flow = Instruction::Flow;
  uint32_t word;
  std::memcpy(&word, code, sizeof word);
  Instruction out;
  out.size = sizeof word;
  const auto go = [&](Flow flow, int lowest, int bits) {
    out.flow = flow;
    out.target = address + SignedField(word, lowest, bits) * sizeof word;
    return out;
  };
  if (address % sizeof word != 0 || word >> 16 == 0) return out;               // udf
  if ((word & 0xffc00000) == 0xd4000000 && (word >> 21 & 1) != 0) return out;  // brk
  if ((word & 0x7c000000) == 0x14000000) return go(word >> 31 ? Flow::kCall : Flow::kJump, 0, 26);
  if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) return go(Flow::kBranch, 5, 19);
  if ((word & 0x7e000000) == 0x36000000) return go(Flow::kBranch, 5, 14);
  if ((word & 0xfe000000) == 0xd6000000) {  // To a register, which may be signed.
    const unsigned operation = word >> 21 & 7;
    const unsigned reg = word >> 5 & 31;
    const bool is_tail_call = operation == 0 && (reg == 16 || reg == 17);
    if (operation == 0) out.flow = Flow::kDispatch;
    if (operation == 1) out.flow = Flow::kCall;
    if (is_tail_call || (operation == 2 && reg >= kLinkRegister)) out.flow = Flow::kReturn;
    return out;
  }
  out.flow = Flow::kNext;
  AddTransfers(word, out);
  AddArithmetic(word, out);
  return out;
}

}  // namespace tally::cpu
