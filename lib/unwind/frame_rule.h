// A frame's row, reduced to the three registers that nearly every step of a walk needs.
#pragma once

#include <cstdint>

#include "lib/base/modules.h"

namespace tally {

// How to get from a call's frame to its caller's. See FrameRow for the CFA.
struct FrameRule {
  enum class Kind : uint8_t {
    kUnknown,    // No unwind data.
    kOrdinary,   // CFA = the stack or frame pointer + offset.
    kInferred,   // As kOrdinary, but from the code and not from unwind data, so it may be wrong.
    kIndirect,   // CFA = the word at such an address: the function realigned its stack.
    kGeneral,    // It takes the whole row, and other registers.
    kOutermost,  // The thread's first frame.
    kSignal,     // The trampoline that a signal handler returns to.
  };
  enum class Saved : uint8_t { kInRegister, kAtCfa, kAtFramePointer };

  Kind kind = Kind::kUnknown;
  bool from_frame_pointer = false;
  Saved frame_pointer = Saved::kInRegister;  // kAtFramePointer only with kIndirect.
  bool is_return_address = false;            // A call or a signal can return here.
  int32_t cfa_offset = 0;
  int32_t return_address_offset = 0;  // From the CFA.
  int32_t frame_pointer_offset = 0;
  uintptr_t function_start = 0;
  uintptr_t function_end = 0;

  // Unwind data that shows no frame around a call may be that of assembly that describes nothing.
  bool is_doubtful() const {
    return kind == Kind::kInferred || (!from_frame_pointer && cfa_offset <= 8);
  }

  // Whether a step by this rule can be believed, given the rule at the address that it led to.
  bool MayLeadTo(const FrameRule* next) const {
    return next != nullptr && (next->is_return_address || !is_doubtful());
  }
};

// The rule for the call that returns to `address`. Async-signal-safe.
FrameRule ReadFrameRule(const Module& module, uintptr_t address);

}  // namespace tally
