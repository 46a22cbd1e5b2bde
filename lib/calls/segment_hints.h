// Which segment was last seen running on a page of a stack, so that a resumed fiber is found
// without a walk. An answer may be wrong or missing. Async-signal-safe and lock-free.
#pragma once

#include "lib/calls/segment.h"

namespace tally::segment_hints {

void Note(uintptr_t sp, Segment& segment);
Segment* For(uintptr_t sp);

}  // namespace tally::segment_hints
