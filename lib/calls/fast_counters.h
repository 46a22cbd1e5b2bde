// Each thread's counters for the sites of fast_sites.h and for plugins' units. Async-signal-safe.
#pragma once

#include "lib/base/threads.h"
#include "lib/calls/call_totals.h"

namespace tally::fast {

// For a new thread, which would otherwise count in the mirror of the thread that created it. Does
// nothing the second time.
void AttachNewThread(const ThreadListGuard&);

// Moves all threads' calls since the last time into the totals.
void Collect(CallTotals& totals);

// Forgets those calls instead. The totals learn only which functions are instrumented, since one
// that was entered before the start may yet be a caller.
void Drop(CallTotals& totals);

}  // namespace tally::fast
