#pragma once

#include <span>

#include "lib/base/threads.h"
#include "lib/format/cpu_profile.h"

namespace tally {

// An instrumented function, with those that are inlined in it.
struct MachineFrame {
  uintptr_t sp;
  uintptr_t site;        // Where the enter hook of the innermost of them returned to.
  uintptr_t returns_to;  // That of the next such frame further in; 0 in the innermost.
};

// Where another thread is, innermost first. Returns how many frames. Only one thread at a time may
// call it.
size_t ReadShadowStack(const Thread& thread, std::span<MachineFrame, kMostFrames> out);

}  // namespace tally
