// The functions that were on a shadow stack as inlined frames when they may have been left already,
// so that later calls may have been credited to them wrongly. The list outlives a profile, as the
// shadow stacks do. Async-signal-safe and lock-free.
#pragma once

#include "lib/calls/frame.h"
#include "lib/format/cpu_profile.h"

namespace tally::unreturned {

void Note(const Frame& frame, Unreturned how);

// Notes the inlined ones among `top` and the frames below it.
void NoteStillOpen(const Frame* top);

// `function` is a stable address.
Unreturned Of(uintptr_t function);

}  // namespace tally::unreturned
