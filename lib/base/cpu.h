// What the libraries need to know about the CPU. No other file under lib/ may name a CPU or hold an
// instruction, but for tallyprof/fast_counts.h; tools/check-layers sees to that.
//
// Each cpu_*.h defines these in namespace tally::cpu. Registers have their DWARF numbers.
//
// For walking stacks:
//   kStackRegister, kFrameRegister
//   kLinkRegister                    -1 if there is none
//   kPcRegister, kReturnRegister     the latter is the column of the return address
//   kRegisterCount                   of the general ones, and kPcRegister
//   kSystemCallRegisters             of its arguments; vfork keeps its return address in one
//   kHasOldConditionWaits            whether glibc has versions of them from before 2.3.2
//   Here()                           the registers at this point of the calling function
//   StorePreservedRegisters(values)  as Here(), with those that a call preserves, by number
//   CallerStackPointer()             that of the code that called the calling function
//   FromContext(context)             the registers that a signal interrupted
//   RegisterOf(context, number)      any general register among those
//   FromJumpBuffer(buffer)           the registers that longjmp will restore
//   kContextInSignalFrame            how far above its stack pointer a signal frame has its context
//   IsSignalReturn(code)             whether these 16 bytes begin the signal trampoline
//   JumpSlot(code)                   the GOT slot that the PLT stub at `code` uses, or 0
//   StripSignature(return_address)   the address without pointer authentication
//
// For counting and timing calls:
//   Add(counter, amount)             adds, in a step that no signal can split
//   HasThreadPointer()               false early in a static program; needs no relocation
//   ReadThreadWord<more>(offset)     the word at ThreadPointer() + offset + more
//   Ticks()                          a counter that rises at a constant rate, maybe only 24 MHz
//   SetSpareSegment(base)            points %gs there, if there is one; false if that fails
//   kHasFastCounts                   whether tallyprof/fast_counts.h is for this CPU
//   kMapBelow2Gb                     the mmap flag
//
// For finding the pointers that a thread holds:
//   kRedZone                         bytes below the stack pointer that a function may be using
//   kPreservedRegisters              those that a call preserves
//   ThreadPointer()                  the address that TLS is found from
//   kTlsFollowsDescriptor            whether static TLS is above a thread's descriptor or below it
//   kTlsTableOffset                  where the table of dynamic TLS is, from the thread pointer
//   kVectorRegisterSet               for PTRACE_GETREGSET
//   StackPointerIn(registers)        for a traced thread
//   SavedRegisters(context)          the general and vector registers that a signal interrupted
//   UndoInterruption(context, call)  whether `call` had failed with EINTR; if so it is repeated
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace tally::cpu {

struct Registers {
  uintptr_t pc;
  uintptr_t sp;
  uintptr_t fp;
  uintptr_t link;  // Known only in the innermost frame.
};

// A system call in which a thread was asleep.
struct SystemCall {
  uintptr_t number;
  uintptr_t first_argument;
  uintptr_t sp;
  uintptr_t next_pc;
};

using RegisterAreas = std::array<std::span<const std::byte>, 2>;

}  // namespace tally::cpu

#if defined(__x86_64__)
#include "lib/base/cpu_x86_64.h"
#elif defined(__aarch64__)
#include "lib/base/cpu_aarch64.h"
#else
#error "tallyprof supports x86-64 and aarch64"
#endif
