// Recognises a stack that has been unwound before, at a fraction of the cost of unwinding it.
//
// Unwinding is slow because each frame's place depends on the frame before. But a walk is decided
// by the words that it reads. So the memo keeps, for each walk, where those words were and what
// they held, and compares them all at once: the loads are independent. At the first word that
// differs it looks up the walk that had this word there, and goes on with the rest of that one.
// The answer is always what UnwindFrom would give. Lock-free and async-signal-safe.
#pragma once

#include "lib/heap/stack_table.h"

namespace tally::heap {

// The id of UnwindFrom(caller), or 0 if there is no room.
StackId IdentifyStack(const void* caller);

}  // namespace tally::heap
