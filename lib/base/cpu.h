// What the libraries need to know about the CPU's registers and instructions.
//
// Each cpu_*.h defines, in namespace tally::cpu:
//   kStackRegister, kFrameRegister, kLinkRegister   DWARF numbers; the last is -1 if there is none
//   Registers Here()                    the registers at this point of the calling function
//   Registers FromContext(context)      the registers that a signal interrupted
//   RegisterOf(context, number)         any general register, by its DWARF number
//   kContextInSignalFrame               where a signal frame holds its context, from the stack
//   pointer IsSignalReturn(code)                whether these 16 bytes begin the signal trampoline
//   JumpSlot(code)                      the GOT slot that the PLT stub at `code` uses, or 0
//   StripSignature(return_address)      the address without pointer authentication
//   Add(counter, amount)                adds, in a step that no signal can split
//   FromJumpBuffer(buffer)              the registers that longjmp will restore
//   SetSpareSegment(base)               for fast counts: points %gs there; false if it cannot
//   kMapBelow2Gb                        for fast counts: the mmap flag
//   Ticks()                             a counter that rises at a constant rate
#pragma once

#include <cstdint>

namespace tally::cpu {

struct Registers {
  uintptr_t pc;
  uintptr_t sp;
  uintptr_t fp;
  uintptr_t link;  // Known only in the innermost frame.
};

}  // namespace tally::cpu

#if defined(__x86_64__)
#include "lib/base/cpu_x86_64.h"
#elif defined(__aarch64__)
#include "lib/base/cpu_aarch64.h"
#else
#error "tallyprof supports x86-64 and aarch64"
#endif
