// Where the calls of threads that have ended wait to be collected.
#pragma once

#include "lib/base/threads.h"
#include "lib/calls/call_totals.h"

namespace tally::ended_threads {

// Calls are counted from the moment of loading.
inline constinit bool are_counted = true;
inline constinit CallTotals calls;

// Null while calls are not counted.
inline CallTotals* Totals(const ThreadListGuard&) { return are_counted ? &calls : nullptr; }

// Returns what has gathered, and says whether to gather more.
inline CallTotals Take(bool counts_on) {
  const ThreadListGuard guard;
  are_counted = counts_on;
  return std::exchange(calls, {});
}

}  // namespace tally::ended_threads
