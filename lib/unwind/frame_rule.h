// Call-frame information (.eh_frame), reduced to what a stack walk needs.
#pragma once

#include <cstdint>

#include "lib/base/modules.h"

namespace tally {

// How to get from one instruction's frame to its caller's. The canonical frame address (CFA) is
// the stack pointer that the caller had just before the call.
struct FrameRule {
  enum class Kind : uint8_t {
    kUnknown,    // No unwind data, or none that this reader can follow.
    kOrdinary,   // CFA = register + offset.
    kIndirect,   // CFA = the word at register + offset: the function realigned its stack.
    kOutermost,  // The thread's first frame.
    kSignal,     // The trampoline that a signal handler returns to.
  };
  enum class Saved : uint8_t { kInRegister, kAtCfa, kAtFramePointer };

  Kind kind = Kind::kUnknown;
  uint8_t cfa_register = 0;
  Saved return_address = Saved::kInRegister;
  Saved frame_pointer = Saved::kInRegister;
  int32_t cfa_offset = 0;
  int32_t return_address_offset = 0;
  int32_t frame_pointer_offset = 0;
  uintptr_t function_start = 0;
  uintptr_t function_end = 0;
};

// Reads the rule for the instruction at `pc`. Async-signal-safe. It reads only inside the module's
// segment that holds the unwind data, however wrong that data is.
FrameRule ReadFrameRule(const Module& module, uintptr_t pc);

}  // namespace tally
