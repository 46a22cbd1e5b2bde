// Where reachability starts: all memory that the program has written, and its threads' registers.
//
// Taking every mapping covers globals, libraries, static TLS, pthread keys and the program's own
// mappings alike. What has to be known is what to leave out: the heap, our own state, the stacks of
// ended threads, and the part of a stack below its thread's frames.
#pragma once

#include "lib/leak/caller.h"
#include "lib/leak/marker.h"
#include "lib/leak/world.h"

namespace tally::leak {

// `own_memory` is the checker's, such as its stack.
Problem MarkFromRoots(Marker& marker, const Rules& rules, const MemoryMap& map, World& world,
                      const Caller& caller, std::span<const Range> own_memory);

}  // namespace tally::leak
