#include "lib/unwind/cursor.h"

#include "lib/base/memory.h"

namespace tally {

bool StackReader::MoveTo(uintptr_t address) {
  if (address % sizeof address != 0 || !IsReadable(address)) return false;
  start_ = AlignDown(address, PageSize());
  size_ = PageSize() - sizeof address + 1;
  return true;
}

Cursor::Step Cursor::ApplyAny(const FrameRule& rule) {
  using Kind = FrameRule::Kind;
  using Saved = FrameRule::Saved;
  if (rule.kind == Kind::kUnknown) return Step::kLost;
  if (rule.kind == Kind::kOutermost) return Step::kOutermost;
  if (rule.kind == Kind::kSignal) return LeaveSignalFrame();

  uintptr_t cfa = interrupted_ != nullptr ? cpu::RegisterOf(*interrupted_, rule.cfa_register) : 0;
  if (rule.cfa_register == cpu::kStackRegister) cfa = registers_.sp;
  if (rule.cfa_register == cpu::kFrameRegister) cfa = registers_.fp;
  cfa += rule.cfa_offset;
  if (rule.kind == Kind::kIndirect && !stack_.Read(cfa, cfa)) return Step::kLost;

  // Only an interrupted frame can be empty, so every walk ends.
  if (cfa < registers_.sp || (cfa == registers_.sp && interrupted_ == nullptr)) return Step::kLost;
  const auto restore = [&](Saved saved, int32_t offset, uintptr_t& value) {
    return saved == Saved::kInRegister ||
           stack_.Read((saved == Saved::kAtCfa ? cfa : registers_.fp) + offset, value);
  };
  uintptr_t pc = interrupted_ != nullptr ? registers_.link : 0;
  if (!restore(rule.return_address, rule.return_address_offset, pc) ||
      !restore(rule.frame_pointer, rule.frame_pointer_offset, registers_.fp)) {
    return Step::kLost;
  }
  return Arrive(pc, cfa);
}

Cursor::Step Cursor::LeaveInterrupted() {
  const Step step = ApplyAny(RuleCache::ForInstruction(registers_.pc));
  if (step == Step::kCaller) interrupted_ = nullptr;
  return step;
}

Cursor::Step Cursor::LeaveSignalFrame() {
  const uintptr_t context = registers_.sp + cpu::kContextInSignalFrame;
  constexpr size_t kThroughRegisters = 512;
  if (!IsReadable(context, kThroughRegisters)) return Step::kLost;
  interrupted_ = reinterpret_cast<const ucontext_t*>(context);
  registers_ = cpu::FromContext(*interrupted_);
  stack_ = StackReader(registers_.sp);
  return Step::kInterrupted;
}

// A frame record is the caller's frame pointer followed by the return address.
Cursor::Step Cursor::NextByFramePointer() {
  constexpr size_t kLargestFrame = 1 << 20;
  const uintptr_t record = registers_.fp;
  uintptr_t pc;
  if (record - registers_.sp > kLargestFrame || !stack_.Read(record + sizeof pc, pc) ||
      !stack_.Read(record, registers_.fp) || FindModule(cpu::StripSignature(pc)) == nullptr) {
    return Step::kLost;
  }
  interrupted_ = nullptr;
  return Arrive(pc, record + 2 * sizeof pc);
}

}  // namespace tally
