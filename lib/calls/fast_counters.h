// Each thread's counters for the sites of fast_sites.h. Async-signal-safe.
#pragma once

#include "lib/base/threads.h"

namespace tally::fast {

// For a new thread, which would otherwise count in the mirror of the thread that created it.
void AttachNewThread(const StateGuard&);

// Moves all threads' calls since the last time into the totals.
void Collect(const StateGuard&);

// Forgets those calls instead. The totals learn only which functions are instrumented, since one
// that was entered before the start may yet be a caller.
void Drop(const StateGuard&);

}  // namespace tally::fast
