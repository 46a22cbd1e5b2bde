// Calls that come before the process can run the rest of this library: those of ifunc resolvers,
// which the loader calls while it relocates. Then this library may not be relocated itself, its TLS
// is not filled in, and a static program has no thread pointer. Only one thread can be here.
#pragma once

#include "lib/calls/call_totals.h"
#include "lib/calls/frame.h"

// Reached without the GOT.
#pragma GCC visibility push(hidden)
namespace tally::early_calls {

// Once this is true it stays so, and nothing else here counts.
bool CheckIfOver();

void Enter(const Frame& entering);
void Exit();

// A call that fast counts have seen at `site`.
void CountFast(uintptr_t callee, uintptr_t site);

// One that a plugin's entry has seen. ForEachEntry gives each again, callers first.
void CountEntry(uintptr_t data, uintptr_t return_address);
void ForEachEntry(void (*visit)(uintptr_t data, uintptr_t return_address));

// Call it once, from a constructor.
void MoveTo(CallTotals& totals);
bool AnyCounted();

}  // namespace tally::early_calls
#pragma GCC visibility pop
