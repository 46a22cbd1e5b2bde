#pragma once

#include <optional>

#include "lib/calls/call_totals.h"

namespace tally {

// The counts that tallyprof/calls.h reads: by function, and never cleared. Async-signal-safe; the
// caller provides the locking.
class WatchedCalls {
 public:
  void Add(const CallTotals& totals);

  // Functions are given by their addresses, and a caller of 0 stands for all. Nothing if the count
  // may be too low.
  std::optional<uint64_t> Calls(uintptr_t caller, uintptr_t callee);

 private:
  struct Pair {
    bool operator==(const Pair&) const = default;
    uint64_t Hash() const { return HashWord(HashWord(caller) + callee); }

    uintptr_t caller;
    uintptr_t callee;
  };

  void Add(const Pair& pair, uint64_t calls);
  uint64_t Find(const Pair& pair);

  SumTable<Pair, uint64_t> sums_;
  bool has_lost_ = false;
};

}  // namespace tally
