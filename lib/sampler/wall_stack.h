// Turns what a shadow stack shows into the stack of a wall-time sample.
//
// The hooks know where each function began, but its time belongs to the call that it is in now.
#pragma once

#include <span>

#include "lib/calls/shadow_reader.h"

namespace tally {

// What the call that a function is making has left below its stack pointer, `sp`, in any thread.
// That may be the return address of an earlier call, or anything else; 0 if there is none.
uintptr_t LastReturnAddress(uintptr_t sp);

// Where the call is not known, a frame is the start of its function.
void MakeWallStack(std::span<const MachineFrame> frames, uintptr_t* out);

}  // namespace tally
