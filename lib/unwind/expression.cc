#include "lib/unwind/expression.h"

#include <algorithm>
#include <iterator>

namespace tally::dwarf {
namespace {

// Nothing if the operator is not one that takes two values, or cannot take these.
std::optional<uint64_t> Combine(uint8_t operation, uint64_t a, uint64_t b) {
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  switch (operation) {
    case 0x1a:
      return a & b;
    case 0x1b:
      if (b == 0) return std::nullopt;
      return signed_b == -1 ? -a : signed_a / signed_b;
    case 0x1c:
      return a - b;
    case 0x1d:
      if (b == 0) return std::nullopt;
      return a % b;
    case 0x1e:
      return a * b;
    case 0x21:
      return a | b;
    case 0x22:
      return a + b;
    case 0x24:
      return b < 64 ? a << b : 0;
    case 0x25:
      return b < 64 ? a >> b : 0;
    case 0x26:
      return signed_a >> std::min<uint64_t>(b, 63);
    case 0x27:
      return a ^ b;
    case 0x29:
      return a == b;
    case 0x2a:
      return signed_a >= signed_b;
    case 0x2b:
      return signed_a > signed_b;
    case 0x2c:
      return signed_a <= signed_b;
    case 0x2d:
      return signed_a < signed_b;
    case 0x2e:
      return a != b;
    default:
      return std::nullopt;
  }
}

// Any fault fails the reader, which ends the run.
class Machine {
 public:
  Machine(Reader code, const RegisterFile& registers, StackReader& memory)
      : code_(code), registers_(registers), memory_(memory) {}

  std::optional<uintptr_t> Run(std::optional<uintptr_t> first) {
    constexpr int kMostSteps = 256;
    if (first) Push(first);
    for (int step = 0; step < kMostSteps && !code_.done(); ++step) Execute(code_.Byte());
    const uintptr_t result = Pop();
    return code_.ok() && code_.done() ? std::optional(result) : std::nullopt;
  }

 private:
  void Execute(uint8_t operation) {
    constexpr uint8_t kLiteralBase = 0x30, kInRegisterBase = 0x50;
    if (operation < kLiteralBase || operation >= kRegisterBase + 32) return ExecuteOther(operation);
    if (operation < kInRegisterBase) return Push(operation - kLiteralBase);
    if (operation < kRegisterBase) return Push(registers_.Get(operation - kInRegisterBase));
    PushFromRegister(operation - kRegisterBase);
  }

  void ExecuteOther(uint8_t operation) {
    switch (operation) {
      case 0x03:  // addr
      case 0x0e:  // const8u
      case 0x0f:  // const8s
        return Push(code_.Fixed<uint64_t>());
      case kDereference:
        return Push(Load(Pop(), sizeof(uintptr_t)));
      case 0x08:  // const1u
        return Push(code_.Byte());
      case 0x09:  // const1s
        return Push(code_.Fixed<int8_t>());
      case 0x0a:  // const2u
        return Push(code_.Fixed<uint16_t>());
      case 0x0b:  // const2s
        return Push(code_.Fixed<int16_t>());
      case 0x0c:  // const4u
        return Push(code_.Fixed<uint32_t>());
      case 0x0d:  // const4s
        return Push(code_.Fixed<int32_t>());
      case 0x10:  // constu
        return Push(code_.Unsigned());
      case 0x11:  // consts
        return Push(code_.Signed());
      case 0x12:  // dup
        return Pick(0);
      case 0x13:  // drop
        Pop();
        return;
      case 0x14:  // over
        return Pick(1);
      case 0x15:  // pick
        return Pick(code_.Byte());
      case 0x16:  // swap
        return Sink(1);
      case 0x17:  // rot
        return Sink(2);
      case 0x19: {  // abs
        const uintptr_t value = Pop();
        return Push(static_cast<intptr_t>(value) < 0 ? -value : value);
      }
      case 0x1f:  // neg
        return Push(-Pop());
      case 0x20:  // not
        return Push(~Pop());
      case 0x23:  // plus_uconst
        return Push(Pop() + code_.Unsigned());
      case 0x28:  // bra
        return SkipIf(Pop() != 0);
      case 0x2f:  // skip
        return SkipIf(true);
      case 0x90:  // regx
        return Push(registers_.Get(code_.Unsigned()));
      case 0x92:  // bregx
        return PushFromRegister(code_.Unsigned());
      case 0x94:  // deref_size
        return Push(Load(Pop(), code_.Byte()));
      case 0x96:  // nop
        return;
      default: {
        const uintptr_t second = Pop();
        return Push(Combine(operation, Pop(), second));
      }
    }
  }

  void Push(std::optional<uintptr_t> value) {
    if (!value || depth_ == std::size(stack_)) return code_.Fail();
    stack_[depth_++] = *value;
  }
  uintptr_t Pop() {
    if (depth_ != 0) return stack_[--depth_];
    code_.Fail();
    return 0;
  }
  void Pick(size_t below) { below < depth_ ? Push(stack_[depth_ - 1 - below]) : code_.Fail(); }

  // Moves the top value down by so many places.
  void Sink(size_t places) {
    if (places >= depth_) return code_.Fail();
    for (size_t at = depth_ - 1; places > 0; --places, --at) std::swap(stack_[at], stack_[at - 1]);
  }

  void PushFromRegister(uint64_t number) {
    const int64_t offset = code_.Signed();
    const auto value = registers_.Get(number);
    value ? Push(*value + offset) : code_.Fail();
  }

  void SkipIf(bool condition) {
    const auto distance = code_.Fixed<int16_t>();
    if (condition && code_.ok()) code_ = code_.At(code_.position() + distance);
  }

  // By whole, aligned words, since only those are known to be readable.
  std::optional<uintptr_t> Load(uintptr_t address, size_t size) {
    uintptr_t words[2] = {};
    const size_t skipped = address % sizeof address;
    const uintptr_t first = address - skipped;
    if (size > sizeof address || !memory_.Read(first, words[0]) ||
        (skipped + size > sizeof address && !memory_.Read(first + sizeof address, words[1]))) {
      return std::nullopt;
    }
    uintptr_t value = 0;
    std::memcpy(&value, reinterpret_cast<const char*>(words) + skipped, size);
    return value;
  }

  Reader code_;
  const RegisterFile& registers_;
  StackReader& memory_;
  uintptr_t stack_[16] = {};
  size_t depth_ = 0;
};

}  // namespace

std::optional<uintptr_t> Evaluate(Reader expression, std::optional<uintptr_t> first,
                                  const RegisterFile& registers, StackReader& memory) {
  return Machine(expression, registers, memory).Run(first);
}

}  // namespace tally::dwarf
