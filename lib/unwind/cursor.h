#pragma once

#include "lib/base/cpu.h"
#include "lib/base/readable.h"
#include "lib/unwind/rule_cache.h"

namespace tally {

// Reads words from stacks, and refuses addresses that would fault.
class StackReader {
 public:
  explicit StackReader(uintptr_t sp) {
    const OwnStack& own = OwnStack::Reaching(sp);
    start_ = own.low();
    size_ = own.high() - own.low();
  }

  bool Read(uintptr_t address, uintptr_t& value) {
    if (address - start_ >= size_ && !MoveTo(address)) [[unlikely]] {
      return false;
    }
    __builtin_memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return true;
  }

 private:
  bool MoveTo(uintptr_t address);

  // A word that starts in this range is readable.
  uintptr_t start_;
  size_t size_;
};

// Walks the calling thread's stack outwards by call-frame information. Async-signal-safe; a bad
// frame ends the walk and never faults.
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
      return LeaveInterrupted();
    }
    const FrameRule* rule = RuleCache::ForReturnAddress(registers_.pc);
    return rule != nullptr ? Apply(*rule) : Step::kLost;
  }

  // Follows the chain of frame pointers instead.
  Step NextByFramePointer();

 private:
  Step Apply(const FrameRule& rule) {
    const bool common = rule.kind == FrameRule::Kind::kOrdinary &&
                        rule.return_address == FrameRule::Saved::kAtCfa &&
                        rule.frame_pointer != FrameRule::Saved::kAtFramePointer;
    const bool from_sp = rule.cfa_register == cpu::kStackRegister;
    if (!common || (!from_sp && rule.cfa_register != cpu::kFrameRegister)) [[unlikely]] {
      return ApplyAny(rule);
    }
    const uintptr_t cfa = (from_sp ? registers_.sp : registers_.fp) + rule.cfa_offset;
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

  Step ApplyAny(const FrameRule& rule);
  Step LeaveInterrupted();
  Step LeaveSignalFrame();

  cpu::Registers registers_;
  const ucontext_t* interrupted_ = nullptr;  // All registers of this frame, if it was interrupted.
  StackReader stack_;
};

}  // namespace tally
