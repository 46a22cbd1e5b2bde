#pragma once

#include <csignal>
#include <cstdint>

#include "lib/base/timers.h"
#include "lib/format/cpu_profile.h"
#include "lib/recording/settings.h"
#include "lib/sampler/tick_account.h"

namespace tally {

// What interrupts one thread, after each period of its own CPU time. Async-signal-safe.
//
// A POSIX timer on the thread's CPU clock fires only on a kernel tick. For shorter periods a
// perf_event task clock joins it, where the system allows one. That clock is silent in the kernel,
// since a signal there would cut sleeps short, so the timer still reports time in system calls.
class ThreadTimers {
 public:
  static bool IsOurs(const siginfo_t& info);

  // The first period is shorter by `head_start_ns`. False if the system refuses a timer.
  bool Start(pid_t tid, const Settings& settings, int64_t head_start_ns);
  void Stop();
  bool running() const { return timer_ != kNoTimer; }

  // In the child of a fork, which inherits no timer.
  void Forget();

  // In the handler, first. False while the thread is owed time to run: a sample that takes a whole
  // period, as under Valgrind, is followed at once by the next, at the same place and for ever. The
  // signal's time then goes to a later one.
  bool BeginSample(const siginfo_t& info);
  void EndSample();

  // Between the two: the whole periods of CPU time that this signal stands for.
  TickAccount::Shares TakePeriods(const siginfo_t& info);

  // Likewise: notes this signal's sample, if it came on a tick, and returns the last that did.
  const TimeSample* ExchangeTickSample(const siginfo_t& info, const TimeSample* sample);
  void ForgetTickSample() { tick_sample_ = nullptr; }

  // Likewise, the wall time.
  uint64_t TakeWallNanoseconds(const siginfo_t& info);

 private:
  TickAccount::Shares TakeKernelPeriods(int64_t used_ns);
  bool HasSlept();

  pid_t tid_ = 0;
  int timer_ = kNoTimer;
  int wall_timer_ = kNoTimer;
  void* task_clock_ = nullptr;
  int64_t period_ns_ = 0;
  TickAccount account_;
  const TimeSample* tick_sample_ = nullptr;

  int64_t sample_start_ns_ = 0;  // On the thread's exact clock.
  int64_t left_alone_until_ = 0;
  uint64_t postponed_wall_ns_ = 0;

  // How much of each of the thread's clocks has been accounted for.
  int64_t exact_ns_ = 0;
  int64_t all_ticks_ns_ = 0;
  int64_t user_ticks_ns_ = 0;  // Only with a task clock.
  int64_t sleeps_ = 0;
};

}  // namespace tally
