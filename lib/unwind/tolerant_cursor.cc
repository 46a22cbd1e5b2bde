#include "lib/unwind/tolerant_cursor.h"

#include <algorithm>
#include <utility>

#include "lib/unwind/code_reader.h"

namespace tally {
namespace {

using Kind = FrameRule::Kind;
using Step = Cursor::Step;

// As CodeReader::CallBefore, but looks through a PLT stub.
std::optional<uintptr_t> CalleeBefore(uintptr_t address) {
  const auto target = CodeReader().CallBefore(address);
  constexpr size_t kStubBytes = 16;
  if (!target || !IsReadable(*target, kStubBytes)) return target;
  const uintptr_t slot = cpu::JumpSlot(reinterpret_cast<const uint8_t*>(*target));
  uintptr_t callee;
  if (slot == 0 || !IsReadable(slot)) return target;
  std::memcpy(&callee, reinterpret_cast<const void*>(slot), sizeof callee);
  return callee;
}

// Whether the function that starts at `start` could hold `pc`, which has no unwind data.
[[gnu::noinline]] bool MayHold(uintptr_t start, uintptr_t pc) {
  const Module* module = FindModuleOfCode(start);
  if (module != FindModuleOfCode(pc)) return false;
  FrameRow row;
  return module == nullptr || (start <= pc && !ReadFrameRow(*module, start, row));
}

}  // namespace

Step TolerantCursor::LeaveUnusual() {
  if (rule_ == nullptr || rule_->kind == Kind::kGeneral) return Search();
  if (rule_->kind == Kind::kOutermost) return Step::kOutermost;
  if (rule_->kind == Kind::kSignal) return LeaveSignalFrame();
  if (rule_->kind == Kind::kUnknown) {
    // No call returns to the base of a fiber. Other code has been read in vain.
    return rule_->is_return_address ? LeaveByFrameRecord() : Step::kLost;
  }
  const cpu::Registers before = cursor_.registers_;
  if (cursor_.LeaveUnusual(*rule_) == Step::kCaller && Confirm()) return Step::kCaller;
  return Retry(before.pc, before.sp, before.fp);
}

// After a step by rule_ from this frame has failed, or has left the modules' code.
Step TolerantCursor::Retry(uintptr_t pc, uintptr_t sp, uintptr_t fp) {
  const cpu::Registers reached = std::exchange(cursor_.registers_, {pc, sp, fp, 0});
  if (reached.sp != sp && FitOf(reached) != Fit::kNot) return Arrive(reached);
  if (rule_->kind == Kind::kInferred) return LeaveByFrameRecord();
  const bool ends_fiber = reached.pc == 0 && !rule_->is_doubtful();
  return ends_fiber || !rule_->is_return_address ? Step::kLost : Search();
}

[[gnu::noinline]] Step TolerantCursor::Search() {
  if (rule_ != nullptr || cursor_.interrupted_ != nullptr) {
    cursor_.Recover(all_, true);
  } else if (all_.empty() || all_.sp() != sp()) {
    all_ = RegisterFile(cursor_.registers_);  // Generated code is too common to walk again for.
  }
  RegisterFile by_data = all_;
  const Step step = cursor_.LeaveByUnwindData(by_data);
  if (step == Step::kOutermost) return step;
  if (step == Step::kInterrupted) return LeaveSignalFrame();
  const Fit fit = step == Step::kCaller ? FitOf(by_data.few()) : Fit::kNot;
  // Assembly that describes nothing seems to have no frame.
  const bool doubtful = fit != Fit::kWithItsCaller || by_data.sp() - sp() <= sizeof(uintptr_t);
  if (doubtful && LeaveByCode(all_)) {
    if (step == Step::kCaller && all_.sp() == by_data.sp() && all_.pc() == by_data.pc()) {
      if (fit == Fit::kNot && FindModuleOfCode(all_.pc()) != nullptr) return Arrive(all_.few());
    } else if (FitOf(all_.few()) >= std::max(fit, Fit::kAfterCall)) {
      return Arrive(all_.few());
    }
  }
  if (fit == Fit::kNot) return LeaveByFrameRecord();
  all_ = by_data;
  return Arrive(all_.few());
}

[[gnu::noinline]] bool TolerantCursor::LeaveByCode(RegisterFile& all) {
  const bool interrupted = cursor_.interrupted_ != nullptr;
  int allowed = std::min(budget_, kInstructionBudget);
  budget_ -= allowed;
  FrameRow row;
  const bool found = InferFrameRow(pc(), interrupted, allowed, row);
  budget_ += allowed;
  return found && all.Leave(row, interrupted, cursor_.stack_);
}

// A frame record is the caller's frame pointer followed by the return address. A function that
// makes none leaves that of a frame further out in the register, which must not pass for its own.
[[gnu::noinline]] Step TolerantCursor::LeaveByFrameRecord() {
  constexpr size_t kLargestFrame = 1 << 20;
  const uintptr_t record = cursor_.registers_.fp;
  cpu::Registers caller = {0, record + 2 * sizeof record, 0, 0};
  StackReader& stack = cursor_.stack_;
  if (record - sp() > kLargestFrame || !stack.Read(record, caller.fp) ||
      !stack.Read(record + sizeof record, caller.pc)) {
    return Step::kLost;
  }
  caller.pc = cpu::StripSignature(caller.pc);
  const Fit fit = FitOf(caller);
  if (fit == Fit::kNot) return Step::kLost;
  const uintptr_t callee = CalleeBefore(caller.pc).value_or(0);
  if (callee != 0 && !MayHold(callee, pc())) return Step::kLost;

  // Where a function without a frame would have its return address.
  uintptr_t nearest = cpu::StripSignature(cursor_.registers_.link);
  if (cursor_.interrupted_ != nullptr && (cpu::kLinkRegister >= 0 || stack.Read(sp(), nearest)) &&
      nearest != caller.pc) {
    const auto other = CalleeBefore(nearest);
    if (other && (*other == 0 ? callee == 0 : *other > callee && MayHold(*other, pc()))) {
      return Step::kLost;
    }
  }
  all_ = RegisterFile(caller);
  return Arrive(caller);
}

Step TolerantCursor::LeaveSignalFrame() {
  rule_ = nullptr;
  return cursor_.LeaveSignalFrame();
}

Step TolerantCursor::Arrive(const cpu::Registers& caller) {
  cursor_.registers_ = caller;
  cursor_.interrupted_ = nullptr;
  rule_ = RuleCache::ForReturnAddress(caller.pc);
  return Step::kCaller;
}

// A wrong step can find a return address that an earlier call has left on the stack, but that
// seldom has another in the right place.
TolerantCursor::Fit TolerantCursor::FitOf(const cpu::Registers& frame) const {
  const auto is_return_address = [&](uintptr_t address) {
    return !OwnStack::Reaching(sp()).Contains(address) &&
           (CodeReader().CallBefore(address) || IsSignalReturn(address));
  };
  if (!is_return_address(frame.pc)) return Fit::kNot;
  const FrameRule* rule = RuleCache::ForReturnAddress(frame.pc);
  if (rule == nullptr || rule->kind == Kind::kUnknown) return Fit::kAfterCall;
  if (rule->kind != Kind::kOrdinary && rule->kind != Kind::kInferred) return Fit::kWithItsCaller;
  Cursor next = cursor_;
  next.registers_ = frame;
  return next.LeaveOrdinary(*rule) == Step::kCaller && is_return_address(next.pc())
             ? Fit::kWithItsCaller
             : Fit::kAfterCall;
}

}  // namespace tally
