// When the heap profiler dumps by itself: the four HEAP_PROFILE_*_INTERVAL variables.
#pragma once

#include "lib/base/text.h"
#include "lib/heap/ledger.h"

namespace tally::heap {

using Reason = FixedText<96>;

// It sets the ledger's alarms. The caller provides the locking.
class Schedule {
 public:
  // Reads the environment, and counts from an empty ledger.
  void Start();

  // Why a dump is due, or nothing. If one is, the intervals start again.
  Reason TakeDue(const ledger::Totals& totals);

 private:
  void Arm(const ledger::Totals& totals, int64_t next_time);

  // 0 turns one off.
  int64_t allocated_bytes_ = 0;
  int64_t freed_bytes_ = 0;
  int64_t in_use_bytes_ = 0;
  int64_t nanoseconds_ = 0;

  int64_t highest_use_ = 0;
  int64_t last_time_ = 0;
  ledger::Alarms alarms_;
};

}  // namespace tally::heap
