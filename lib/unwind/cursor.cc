#include "lib/unwind/cursor.h"

#include "lib/unwind/inferred_row.h"
#include "lib/unwind/register_file.h"

namespace tally {
namespace {

using Step = Cursor::Step;

const ucontext_t* ContextOfSignalFrame(uintptr_t sp) {
  const uintptr_t context = sp + cpu::kContextInSignalFrame;
  constexpr size_t kThroughRegisters = 512;
  if (!IsReadable(context, kThroughRegisters)) return nullptr;
  return reinterpret_cast<const ucontext_t*>(context);
}

// As Cursor::LeaveByUnwindData. Apart from its callers, so that only one row is on the stack.
[[gnu::noinline]] Step Leave(RegisterFile& all, bool interrupted, bool may_infer,
                             StackReader& stack) {
  if (IsSignalReturn(all.pc())) return Step::kInterrupted;
  const uintptr_t instruction = all.pc() - (interrupted ? 0 : 1);
  const Module* module = FindModule(instruction);
  FrameRow row;
  if (module == nullptr || !ReadFrameRow(*module, instruction, row)) {
    row = {};
    int budget = kInstructionBudget;
    if (!may_infer || !InferFrameRow(all.pc(), interrupted, budget, row)) return Step::kLost;
  }
  if (row.columns[row.return_column].kind == FrameRow::Column::kUndefined) return Step::kOutermost;
  return all.Leave(row, interrupted, stack) ? Step::kCaller : Step::kLost;
}

}  // namespace

Step Cursor::LeaveUnusual(const FrameRule& rule) {
  using Kind = FrameRule::Kind;
  if (rule.kind == Kind::kOutermost) return Step::kOutermost;
  if (rule.kind == Kind::kSignal) return LeaveSignalFrame();
  if (rule.kind == Kind::kGeneral) return LeaveByRow();
  uintptr_t cfa;
  if (rule.kind != Kind::kIndirect || !stack_.Read(registers_.fp + rule.cfa_offset, cfa) ||
      (rule.frame_pointer == FrameRule::Saved::kAtFramePointer &&
       !stack_.Read(registers_.fp + rule.frame_pointer_offset, registers_.fp))) {
    return Step::kLost;
  }
  return LeaveFor(cfa, rule);
}

[[gnu::noinline]] Step Cursor::LeaveByRow() {
  RegisterFile all;
  Recover(all, false);
  const Step step = LeaveByUnwindData(all);
  if (step == Step::kInterrupted) return LeaveSignalFrame();
  if (step == Step::kCaller) {
    registers_ = all.few();
    interrupted_ = nullptr;
  }
  return step;
}

Step Cursor::LeaveByUnwindData(RegisterFile& all) {
  return Leave(all, interrupted_ != nullptr, false, stack_);
}

[[gnu::noinline]] void Cursor::Recover(RegisterFile& all, bool may_infer) const {
  if (interrupted_ != nullptr) {
    all = RegisterFile(*interrupted_);
    return;
  }
  if (all.empty()) all.MoveHere();
  StackReader stack(all.sp());
  constexpr int kMostSignals = 64;  // Wrong frames could lead in a circle through these.
  bool interrupted = false;
  for (int signals = 0; all.sp() != sp() || all.pc() != pc();) {
    const Step step = Leave(all, interrupted, may_infer, stack);
    interrupted = step == Step::kInterrupted;
    if (step == Step::kCaller) continue;
    const ucontext_t* context = interrupted ? ContextOfSignalFrame(all.sp()) : nullptr;
    if (context == nullptr || ++signals > kMostSignals) {
      all = RegisterFile(registers_);
      return;
    }
    all = RegisterFile(*context);
  }
}

Step Cursor::LeaveSignalFrame() {
  const ucontext_t* context = ContextOfSignalFrame(registers_.sp);
  if (context == nullptr) return Step::kLost;
  *this = Cursor(*context);
  return Step::kInterrupted;
}

// A frame record is the caller's frame pointer followed by the return address.
Step Cursor::NextByFramePointer() {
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
