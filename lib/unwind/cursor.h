#pragma once

#include "lib/base/cpu.h"
#include "lib/unwind/rule_cache.h"
#include "lib/unwind/stack_reader.h"

namespace tally {

class RegisterFile;

// Walks the calling thread's stack outwards by call-frame information, and never guesses.
// Async-signal-safe; a bad frame ends the walk and never faults.
class Cursor {
 public:
  enum class Step {
    kCaller,       // Now in the caller's frame.
    kInterrupted,  // Now in the frame that a signal interrupted.
    kOutermost,    // This was the thread's first frame.
    kLost,         // The next frame cannot be found.
  };

  // Starts in a function that is still running, such as the one that got these from cpu::Here().
  explicit Cursor(const cpu::Registers& here) : registers_(here), stack_(here.sp) {}

  // Starts at the instruction that a signal interrupted.
  explicit Cursor(const ucontext_t& context)
      : registers_(cpu::FromContext(context)), interrupted_(&context), stack_(registers_.sp) {}

  // A return address, unless the frame was interrupted.
  uintptr_t pc() const { return registers_.pc; }
  uintptr_t sp() const { return registers_.sp; }

  Step Next() {
    if (interrupted_ != nullptr) [[unlikely]] {
      return LeaveByRow();
    }
    const FrameRule* rule = RuleCache::ForReturnAddress(registers_.pc);
    if (rule == nullptr) return Step::kLost;
    if (rule->kind != FrameRule::Kind::kOrdinary) [[unlikely]] {
      return LeaveUnusual(*rule);
    }
    return LeaveOrdinary(*rule);
  }

  // Follows the chain of frame pointers instead.
  Step NextByFramePointer();

 private:
  friend class TolerantCursor;

  Step LeaveOrdinary(const FrameRule& rule) {
    const uintptr_t base = rule.from_frame_pointer ? registers_.fp : registers_.sp;
    return LeaveFor(base + rule.cfa_offset, rule);
  }

  Step LeaveFor(uintptr_t cfa, const FrameRule& rule) {
    uintptr_t pc;
    if (cfa <= registers_.sp || !stack_.Read(cfa + rule.return_address_offset, pc) ||
        (rule.frame_pointer == FrameRule::Saved::kAtCfa &&
         !stack_.Read(cfa + rule.frame_pointer_offset, registers_.fp))) [[unlikely]] {
      return Step::kLost;
    }
    return Arrive(pc, cfa);
  }

  Step Arrive(uintptr_t pc, uintptr_t sp) {
    registers_.pc = cpu::StripSignature(pc);
    registers_.sp = sp;
    return pc != 0 ? Step::kCaller : Step::kLost;
  }

  Step LeaveUnusual(const FrameRule& rule);
  Step LeaveByRow();
  Step LeaveSignalFrame();

  // A walk follows three registers. This finds the others, by walking again with all of them: from
  // `all`, which is a frame further in, or from here if that is empty.
  void Recover(RegisterFile& all, bool may_infer) const;

  // Takes `all`, which are this frame's registers, to the caller by unwind data. kInterrupted means
  // that this is the signal trampoline instead.
  Step LeaveByUnwindData(RegisterFile& all);

  cpu::Registers registers_;
  const ucontext_t* interrupted_ = nullptr;  // All registers of this frame, if it was interrupted.
  StackReader stack_;
};

}  // namespace tally
