// Wall time from the shadow stacks, which another thread can read without disturbing anyone.
#pragma once

#include "lib/base/threads.h"
#include "lib/sampler/sample_table.h"

namespace tally::wall_clock {

// Charges `nanoseconds` to where each thread is now. `outside` is the row for a thread that is in
// no instrumented function. A thread that stays in one place is charged only when it moves on.
void ChargeAllThreads(SampleTable& table, int64_t nanoseconds, uintptr_t outside,
                      const StateGuard&);

// Moves what is still held for each thread into `table`, or drops it if that is null.
void Flush(SampleTable* table, const StateGuard&);

}  // namespace tally::wall_clock
