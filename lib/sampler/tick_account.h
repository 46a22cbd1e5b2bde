#pragma once

#include <cstdint>

namespace tally {

// Decides how much of a thread's CPU time a sample that was taken on a kernel tick stands for.
//
// A tick sees only the thread that is running. One that a busy kernel always switches in just after
// a tick, and out before the next, runs unseen for any length of time, and so does one that wakes
// in step with the ticks. The next sample says nothing about where that time went.
class TickAccount {
 public:
  struct Shares {
    uint64_t periods = 0;         // The sample's own.
    uint64_t shared_periods = 0;  // Unseen, in the frames that this sample and the last both have.
  };

  TickAccount() = default;
  TickAccount(int64_t tick_ns, int64_t period_ns, int64_t head_start_ns)
      : tick_ns_(tick_ns), period_ns_(period_ns), owed_ns_(head_start_ns) {}

  // Since the last call the thread has used `used_ns`, and the ticks that found it running stand
  // for `seen_ns`. What is in no share, now or later, is known only to be the process's.
  Shares Divide(int64_t used_ns, int64_t seen_ns, bool has_slept = false);

 private:
  int64_t tick_ns_ = 0;
  int64_t period_ns_ = 0;
  int64_t owed_ns_ = 0;    // Less than a period, left over from the last sample.
  int64_t unseen_ns_ = 0;  // Ticks that come early may yet make up for it.
  bool was_in_step_ = true;
  bool had_slept_ = false;
  // No stack is taken for a sample without a share, and the one before may be other code's.
  bool has_last_stack_ = false;
};

}  // namespace tally
