#pragma once

#include "lib/unwind/cursor.h"
#include "lib/unwind/inferred_row.h"
#include "lib/unwind/register_file.h"

namespace tally {

// As Cursor, but goes on where unwind data is missing or wrong: by reading the code, or else by the
// frame pointer. Such a step counts only if it leads to just after a call.
class TolerantCursor {
 public:
  using Step = Cursor::Step;

  explicit TolerantCursor(const cpu::Registers& here)
      : cursor_(here), rule_(RuleCache::ForReturnAddress(here.pc)) {}
  explicit TolerantCursor(const ucontext_t& context) : cursor_(context) {}

  uintptr_t pc() const { return cursor_.pc(); }
  uintptr_t sp() const { return cursor_.sp(); }

  Step Next() {
    using Kind = FrameRule::Kind;
    if (rule_ == nullptr || (rule_->kind != Kind::kOrdinary && rule_->kind != Kind::kInferred))
        [[unlikely]] {
      return LeaveUnusual();
    }
    const cpu::Registers before = cursor_.registers_;
    if (cursor_.LeaveOrdinary(*rule_) == Step::kCaller && Confirm()) [[likely]] {
      return Step::kCaller;
    }
    return Retry(before.pc, before.sp, before.fp);
  }

  Step NextByFramePointer() { return cursor_.NextByFramePointer(); }

 private:
  // How well a frame that a step has led to fits.
  enum class Fit { kNot, kAfterCall, kWithItsCaller };

  // After a step by rule_.
  bool Confirm() {
    const FrameRule* next = RuleCache::ForReturnAddress(pc());
    if (!rule_->MayLeadTo(next)) return false;
    rule_ = next;
    return true;
  }

  Step LeaveUnusual();
  Step Retry(uintptr_t pc, uintptr_t sp, uintptr_t fp);
  Step Search();
  bool LeaveByCode(RegisterFile& all);
  Step LeaveByFrameRecord();
  Step LeaveSignalFrame();
  Step Arrive(const cpu::Registers& caller);
  Fit FitOf(const cpu::Registers& frame) const;

  Cursor cursor_;
  const FrameRule* rule_ = nullptr;  // Null if interrupted, or outside the modules' code.
  RegisterFile all_;                 // Of the last frame for which they were found.
  int budget_ = 2 * kInstructionBudget;
};

}  // namespace tally
