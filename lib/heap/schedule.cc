#include "lib/heap/schedule.h"

#include "lib/base/environment.h"
#include "lib/base/system.h"

namespace tally::heap {
namespace {

constexpr int64_t kMegabyte = 1 << 20;
constexpr int64_t kLongestSeconds = 1'000'000'000;

int64_t After(int64_t base, int64_t interval) {
  return interval == 0 || interval >= ledger::kNever - base - 1 ? ledger::kNever : base + interval;
}

}  // namespace

void Schedule::Start() {
  allocated_bytes_ = GetAtLeast("HEAP_PROFILE_ALLOCATION_INTERVAL", 0, 1024 * kMegabyte);
  freed_bytes_ = GetAtLeast("HEAP_PROFILE_DEALLOCATION_INTERVAL", 0, 0);
  in_use_bytes_ = GetAtLeast("HEAP_PROFILE_INUSE_INTERVAL", 0, 100 * kMegabyte);
  nanoseconds_ = std::min(GetAtLeast("HEAP_PROFILE_TIME_INTERVAL", 0, 0), kLongestSeconds) *
                 kNanosecondsPerSecond;
  highest_use_ = 0;
  last_time_ = Nanoseconds(CLOCK_MONOTONIC_COARSE);
  Arm({}, nanoseconds_ != 0 ? last_time_ : ledger::kNever);
}

Reason Schedule::TakeDue(const ledger::Totals& totals) {
  const int64_t now = Nanoseconds(CLOCK_MONOTONIC_COARSE);
  const int64_t megabytes_in_use = totals.in_use() / kMegabyte;
  Reason reason;
  if (totals.allocated >= alarms_.allocated) {
    reason << totals.allocated / kMegabyte << " MB allocated cumulatively, " << megabytes_in_use
           << " MB currently in use";
  } else if (totals.freed >= alarms_.freed) {
    reason << totals.freed / kMegabyte << " MB freed cumulatively, " << megabytes_in_use
           << " MB currently in use";
  } else if (totals.in_use() >= alarms_.in_use) {
    reason << megabytes_in_use << " MB currently in use";
  } else if (now >= alarms_.time) {
    reason << (now - last_time_) / kNanosecondsPerSecond << " sec since the last dump";
  } else {
    return reason;
  }
  last_time_ = now;
  Arm(totals, After(now, nanoseconds_));
  return reason;
}

void Schedule::Arm(const ledger::Totals& totals, int64_t next_time) {
  highest_use_ = std::max(highest_use_, totals.in_use());
  alarms_ = {After(totals.allocated, allocated_bytes_), After(totals.freed, freed_bytes_),
             After(highest_use_ + 1, in_use_bytes_), next_time};
  ledger::SetAlarms(alarms_);
}

}  // namespace tally::heap
