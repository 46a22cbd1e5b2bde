// The objects built by a compiler plugin whose code has run. Async-signal-safe and thread-safe.
#pragma once

#include "lib/base/range.h"
#include "lib/calls/call_totals.h"
#include "lib/calls/unit_table.h"

namespace tally::plugin {

// Defined in entry_slots.cc.
extern constinit thread_local abi::ThreadWords thread_words;

struct Unit {
  UnitTable table;
  uintptr_t counters;  // In the pool.
  Range sites;         // The stable addresses by which markers name them.
  uint32_t flags;
  bool is_unloadable;
  const Unit* next;
};

// Lets the unit's code count. One that is loaded again gets the counters that it had. Null if it is
// refused, which has then been reported; its code still runs.
const Unit* Register(abi::Unit& unit);

// The list of them all; null if no such code has run.
const Unit* FirstUnit();

// The site that a marker names by this stable address, or null.
const UnitTable::Site* FindSite(uintptr_t address);

// Adds the calls that `count` of a counter or an entry stand for.
void AddCalls(std::span<const UnitTable::Term> terms, uint64_t count, const char* thread,
              CallTotals& totals);
void AddCalls(uintptr_t caller, const Place& callee, uint64_t count, const char* thread,
              CallTotals& totals);

}  // namespace tally::plugin
