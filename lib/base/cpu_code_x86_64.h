// See cpu_code.h. Opcodes are those of Intel's manual, volume 2, appendix A.
#pragma once

#include <cstring>
#include <string_view>

#include "lib/base/cpu_code.h"

namespace tally::cpu {

inline constexpr size_t kInstructionBytes = 24;
inline constexpr std::array kCallSizes = {5, 2, 3, 6, 4, 7};

// What follows each opcode.
//   .  nothing        b  1 byte         z  2 or 4 bytes         w  2 bytes    v  2, 4 or 8 bytes
//   m  an operand     B  and 1 byte     Z  and 2 or 4 bytes     q  8 bytes    x  not followed
inline constexpr std::string_view kPlainForms =
    "mmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxx"
    "xxxxxxxxxxxxxxxx................xxxmxxxxzZbB....bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm..........x.....qqqq....bz......bbbbbbbbvvvvvvvv"
    "BBw.xxBZx.xxxbxxmmmmxxx.mmmmmmmmbbbbbbbbzzxb....xxxxx.mm......mm";
inline constexpr std::string_view kEscapedForms =
    "mmmmx..x..xxxm.xmmmmmmmmmmmmmmmmmmmmxxxxmmmmmmmm......xxxxxxxxxx"
    "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmBBBBmmm.mmmmmmmm"
    "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm...mBmmm...mBmmmmmmmmmmmmxBmmmmm"
    "mmBmBBBm........mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmx";
static_assert(kPlainForms.size() == 256 && kEscapedForms.size() == 256);

// An instruction, split into its fields.
class Encoding {
 public:
  explicit Encoding(const uint8_t* code) : at_(code) {
    ReadOpcode();
    char form = map == 0 ? kPlainForms[opcode] : map == 1 ? kEscapedForms[opcode] : 'm';
    if (map == 3) form = 'B';
    if (form == 'x' || map == 4 || map > 6) return;
    if (form == 'm' || form == 'B' || form == 'Z') ReadOperand();
    if (map == 0 && (opcode | 1) == 0xf7 && extension < 2) form = opcode == 0xf6 ? 'B' : 'Z';
    if (form == 'b' || form == 'B') immediate = Take<int8_t>();
    if (form == 'q' || (form == 'v' && is_wide())) {
      Take<int64_t>();
    } else if (form == 'w' || form == 'z' || form == 'Z' || form == 'v') {
      immediate = form == 'w' || (is_short_ && !is_wide()) ? Take<int16_t>() : Take<int32_t>();
    }
    size = static_cast<uint8_t>(at_ - code);
  }

  bool is_wide() const { return (rex_ & 8) != 0; }
  unsigned register_in_opcode() const { return Named(opcode, 1); }

  uint8_t size = 0;  // 0 if it is not known.
  unsigned map = 0;
  uint8_t opcode = 0;
  unsigned extension = 0;  // The bits of `reg`, where they are part of the opcode.
  unsigned reg = Instruction::kNoRegister;
  unsigned direct = Instruction::kNoRegister;  // The other operand, if it is a register.
  unsigned base = Instruction::kNoRegister;    // Or if it is at base + displacement.
  bool is_pc_relative = false;
  int32_t displacement = 0;
  int32_t immediate = 0;

 private:
  template <typename T>
  T Take() {
    T value;
    std::memcpy(&value, at_, sizeof value);
    at_ += sizeof value;
    return value;
  }

  unsigned Named(unsigned bits, unsigned rex_bit) const {
    static constexpr uint8_t kDwarfNumbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return (rex_ & rex_bit) != 0 ? 8 + bits % 8 : kDwarfNumbers[bits % 8];
  }

  void ReadOpcode() {
    const auto is_prefix = [](uint8_t byte) {
      return (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 || byte == 0xf0 || (byte | 1) == 0xf3;
    };
    for (int count = 0; count < 8 && is_prefix(*at_); ++count) is_short_ |= *at_++ == 0x66;
    if ((*at_ & 0xf0) == 0x40) rex_ = *at_++;
    opcode = *at_++;
    if (opcode == 0x0f) {
      map = *at_ == 0x38 ? 2 : *at_ == 0x3a ? 3 : 1;
      if (map != 1) ++at_;
    } else if (opcode == 0xc5 || opcode == 0xc4 || opcode == 0x62) {  // VEX, long VEX, EVEX
      map = opcode == 0xc5 ? 1 : *at_ & 7;
      at_ += opcode == 0xc5 ? 1 : opcode == 0xc4 ? 2 : 3;
    } else {
      return;
    }
    opcode = *at_++;
  }

  void ReadOperand() {
    const uint8_t fields = *at_++;
    const unsigned mode = fields >> 6;
    extension = fields >> 3 & 7;
    reg = Named(extension, 4);
    if (mode == 3) {
      direct = Named(fields, 1);
      return;
    }
    const bool has_scale = fields % 8 == 4;
    const uint8_t place = has_scale ? *at_++ : fields;
    const bool has_index = has_scale && Named(place >> 3, 2) != kStackRegister;
    const bool has_base = mode != 0 || place % 8 != 5;
    is_pc_relative = !has_base && !has_scale;
    if (has_base && !has_index) base = Named(place, 1);
    if (mode == 1) displacement = Take<int8_t>();
    if (mode == 2 || !has_base) displacement = Take<int32_t>();
  }

  const uint8_t* at_;
  uint8_t rex_ = 0;
  bool is_short_ = false;
};

inline void AddPush(Instruction& out, unsigned reg) {
  out.Add(Instruction::Move::kStore, reg, kStackRegister, -8);
  out.Add(Instruction::Move::kSum, kStackRegister, kStackRegister, -8);
}

inline void AddPop(Instruction& out, unsigned reg) {
  out.Add(Instruction::Move::kSum, kStackRegister, kStackRegister, 8);
  out.Add(Instruction::Move::kLoad, reg, kStackRegister, -8);
}

inline void AddStackMoves(const Encoding& in, Instruction& out) {
  const uint8_t opcode = in.opcode;
  if ((opcode & 0xf8) == 0x50) AddPush(out, in.register_in_opcode());
  if ((opcode & 0xf8) == 0x58) AddPop(out, in.register_in_opcode());
  if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c || (opcode == 0xff && in.extension == 6)) {
    AddPush(out, in.direct);
  }
  if (opcode == 0x8f || opcode == 0x9d) AddPop(out, in.direct);
  if (opcode == 0xc9) {  // leave
    out.Add(Instruction::Move::kSum, kStackRegister, kFrameRegister);
    AddPop(out, kFrameRegister);
  }
}

inline void AddWideMoves(const Encoding& in, Instruction& out) {
  using Move = Instruction::Move;
  const uint8_t opcode = in.opcode;
  const bool is_direct = in.direct != Instruction::kNoRegister;
  if (opcode == 0x89) {  // mov
    if (is_direct) return out.Add(Move::kSum, in.direct, in.reg);
    out.Add(Move::kStore, in.reg, in.base, in.displacement);
  } else if (opcode == 0x8b) {  // mov
    if (is_direct) return out.Add(Move::kSum, in.reg, in.direct);
    out.Add(Move::kLoad, in.reg, in.base, in.displacement);
  } else if (opcode == 0x8d) {  // lea
    out.Add(Move::kSum, in.reg, in.base, in.displacement);
  } else if (opcode == 0x81 || opcode == 0x83) {
    constexpr unsigned kAdd = 0, kSubtract = 5, kCompare = 7;
    const int64_t amount = in.immediate;
    if (in.extension == kAdd) return out.Add(Move::kSum, in.direct, in.direct, amount);
    if (in.extension == kSubtract) return out.Add(Move::kSum, in.direct, in.direct, -amount);
    if (in.extension != kCompare) out.Add(Move::kChange, in.direct);
  } else if (opcode < 0x38 && opcode % 8 < 4) {  // Arithmetic on two operands.
    out.Add(Move::kChange, (opcode & 2) != 0 ? in.reg : in.direct);
  } else if (opcode == 0x87) {  // xchg
    out.Add(Move::kChange, in.reg);
    out.Add(Move::kChange, in.direct);
  } else if (opcode > 0x90 && opcode < 0x98) {  // xchg with rax
    out.Add(Move::kChange, 0);
    out.Add(Move::kChange, in.register_in_opcode());
  }
}

inline Instruction Decode(const uint8_t* code, uintptr_t address) {
  using Flow = Instruction::Flow;
  const Encoding in(code);
  Instruction out;
  if (in.size == 0) return out;
  out.size = in.size;
  const auto go = [&](Flow flow) {
    out.flow = flow;
    out.target = address + in.size + in.immediate;
    return out;
  };
  const auto leave = [&](int above, Flow flow = Flow::kReturn) {
    out.flow = flow;
    out.Add(Instruction::Move::kSum, kStackRegister, kStackRegister, above);
    AddPop(out, kReturnRegister);
    return out;
  };
  const uint8_t opcode = in.opcode;
  out.flow = Flow::kNext;
  if (in.map != 0) return in.map == 1 && (opcode & 0xf0) == 0x80 ? go(Flow::kBranch) : out;
  if ((opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0) return go(Flow::kBranch);
  if (opcode == 0xe8) return go(Flow::kCall);
  if (opcode == 0xe9 || opcode == 0xeb) return go(Flow::kJump);
  if (opcode == 0xc3) return leave(0);
  if (opcode == 0xc2) {  // ret, popping arguments
    out.flow = Flow::kReturn;
    AddPop(out, kReturnRegister);
    out.Add(Instruction::Move::kSum, kStackRegister, kStackRegister, in.immediate);
    return out;
  }
  if (opcode == 0xff && in.is_pc_relative) {
    if (in.extension == 4) return leave(0);  // A tail call through the GOT.
    // The head of a PLT, to which a stub has jumped after one push.
    if (in.extension == 6 && code[in.size] == 0xff && code[in.size + 1] == 0x25) return leave(8);
  }
  if (opcode == 0xff && in.extension == 4) return leave(0, Flow::kDispatch);
  if (opcode == 0xff && in.extension >= 2 && in.extension != 6) {
    out.flow = in.extension == 2 ? Flow::kCall : Flow::kStop;
  }
  if (opcode == 0x8f && in.extension != 0) out.flow = Flow::kStop;  // XOP
  AddStackMoves(in, out);
  if (in.is_wide()) AddWideMoves(in, out);
  return out;
}

}  // namespace tally::cpu
