// Divides the time for which one thread did not run, from looks at it now and then.
//
// The kernel's clocks give the sums exactly: what is neither CPU time nor a wait for a core, the
// thread has spent blocked. The looks only tell where. Each place is owed the time for which the
// thread was seen to stay there, and the next gets what else has built up.
#pragma once

#include <algorithm>
#include <utility>

#include "lib/base/thread_state.h"

namespace tally {

class WaitAccount {
 public:
  // In nanoseconds.
  struct Shares {
    int64_t core_wait = 0;
    int64_t earlier = 0;  // Blocked at the last place where it was seen so.
    int64_t later = 0;    // Blocked at the place of this look, or at an unknown one.
  };

  WaitAccount() = default;
  WaitAccount(int64_t time, const ScheduleTimes& times)
      : time_(time), times_(times), seen_until_(time) {}

  // As of the last look.
  bool is_blocked() const { return is_blocked_; }
  const ScheduleTimes& times() const { return times_; }
  int64_t seen_until() const { return seen_until_; }

  // It has not run since the last look, at which it was blocked.
  void NoteStillBlocked(int64_t time) { seen_until_ = time; }

  Shares Look(int64_t time, const ScheduleTimes& times, bool is_blocked) {
    Advance(time, times, is_blocked);
    return is_blocked ? Settle() : Shares{TakeCoreWait()};
  }

  // Gives out all that is left, for a thread that is running or has ended.
  Shares Settle() {
    core_wait_ += std::exchange(in_doubt_, 0);
    const int64_t earlier = std::min(blocked_, std::exchange(owed_to_place_, 0));
    return {TakeCoreWait(), earlier, std::exchange(blocked_, 0) - earlier};
  }

 private:
  void Advance(int64_t time, const ScheduleTimes& times, bool is_blocked) {
    time = std::max(time, time_);
    int64_t core_wait = times.core_wait_ns - times_.core_wait_ns;
    int64_t rest = time - time_ - (times.cpu_ns - times_.cpu_ns) - core_wait;
    if (!is_blocked_ && !is_blocked && times.turns == times_.turns) {
      if (times.cpu_ns != times_.cpu_ns) {
        // It may have blocked since, and woken. What was in doubt before, the host took away.
        core_wait += std::exchange(in_doubt_, std::exchange(rest, 0));
        foreseen_ = 0;
      } else {
        core_wait += rest;
        foreseen_ += std::exchange(rest, 0);
      }
    } else {
      const int64_t counted =
          std::clamp<int64_t>(std::exchange(foreseen_, 0), 0, std::max<int64_t>(core_wait, 0));
      core_wait -= counted;
      rest += counted + std::exchange(in_doubt_, 0);
    }
    if (is_blocked_) owed_to_place_ = time - time_ - (is_blocked ? (time - seen_until_) / 2 : 0);
    core_wait_ += core_wait + std::min<int64_t>(blocked_ + rest, 0);
    blocked_ = std::max<int64_t>(blocked_ + rest, 0);
    time_ = seen_until_ = time;
    times_ = times;
    is_blocked_ = is_blocked;
  }

  int64_t TakeCoreWait() { return core_wait_ > 0 ? std::exchange(core_wait_, 0) : 0; }

  int64_t time_ = 0;
  ScheduleTimes times_;
  bool is_blocked_ = false;
  int64_t seen_until_ = 0;

  // Not yet given out.
  int64_t blocked_ = 0;
  int64_t core_wait_ = 0;  // Negative if too much was.
  int64_t owed_to_place_ = 0;
  int64_t in_doubt_ = 0;  // Its next turn will tell.

  int64_t foreseen_ = 0;  // Of a wait for a core that the kernel has yet to count.
};

}  // namespace tally
