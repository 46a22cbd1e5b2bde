#include "lib/sampler/thread_timers.h"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

namespace tally {
namespace {

// Their addresses mark our timers' signals.
constinit char cpu_mark = 0;
constinit char wall_mark = 0;

bool HasMark(const siginfo_t& info, const char& mark) {
  return info.si_code == SI_TIMER && info.si_value.sival_ptr == &mark;
}

}  // namespace

bool ThreadTimers::IsOurs(const siginfo_t& info) {
  return info.si_code == POLL_IN || HasMark(info, cpu_mark) || HasMark(info, wall_mark);
}

bool ThreadTimers::Start(pid_t tid, const Settings& settings, int64_t head_start_ns) {
  const int64_t first_ns = settings.period_ns - head_start_ns;
  tid_ = tid;
  period_ns_ = settings.period_ns;
  account_ = {TickNanoseconds(), period_ns_, head_start_ns};
  exact_ns_ = Nanoseconds(ClockOf(tid, CpuClock::kExact));
  all_ticks_ns_ = Nanoseconds(ClockOf(tid, CpuClock::kUserAndSystemTicks));
  const Pulse pulse = {tid, settings.timer_signal, period_ns_};
  timer_ = StartTimer(pulse, ClockOf(tid, CpuClock::kExact), &cpu_mark, first_ns);
  if (!running()) return false;
  if (period_ns_ < TickNanoseconds()) {
    task_clock_ = StartTaskClock(pulse);
    user_ticks_ns_ = Nanoseconds(ClockOf(tid, CpuClock::kUserTicks));
  }
  if (settings.wall != WallTime::kBySignal) return true;
  wall_timer_ = StartTimer(pulse, CLOCK_MONOTONIC, &wall_mark, first_ns);
  return wall_timer_ != kNoTimer;
}

void ThreadTimers::Stop() {
  StopTimer(timer_);
  StopTimer(wall_timer_);
  StopTaskClock(task_clock_);
  Forget();
}

void ThreadTimers::Forget() {
  timer_ = wall_timer_ = kNoTimer;
  task_clock_ = nullptr;
  tick_sample_ = nullptr;
  left_alone_until_ = 0;
  postponed_wall_ns_ = 0;
}

bool ThreadTimers::BeginSample(const siginfo_t& info) {
  if (!running()) return false;
  if (left_alone_until_ != 0 && Nanoseconds(CLOCK_MONOTONIC) < left_alone_until_) {
    postponed_wall_ns_ = TakeWallNanoseconds(info);
    return false;
  }
  left_alone_until_ = 0;
  sample_start_ns_ = Nanoseconds(ClockOf(tid_, CpuClock::kExact));
  return true;
}

void ThreadTimers::EndSample() {
  const int64_t cost_ns = Nanoseconds(ClockOf(tid_, CpuClock::kExact)) - sample_start_ns_;
  if (cost_ns > period_ns_ / 2) left_alone_until_ = Nanoseconds(CLOCK_MONOTONIC) + cost_ns;
}

TickAccount::Shares ThreadTimers::TakePeriods(const siginfo_t& info) {
  if (HasMark(info, wall_mark)) return {};
  const int64_t used_ns = sample_start_ns_ - exact_ns_;
  if (task_clock_ == nullptr) {
    exact_ns_ += used_ns;
    const int64_t ticks_ns = Nanoseconds(ClockOf(tid_, CpuClock::kUserAndSystemTicks));
    return account_.Divide(used_ns, ticks_ns - std::exchange(all_ticks_ns_, ticks_ns), HasSlept());
  }
  if (info.si_code != POLL_IN) return TakeKernelPeriods(used_ns);
  if (used_ns < period_ns_) return {};
  exact_ns_ += period_ns_;
  return {.periods = 1};
}

// What the task clock has skipped was spent in the kernel, or with the signal blocked. It waits for
// a tick that fell there.
TickAccount::Shares ThreadTimers::TakeKernelPeriods(int64_t used_ns) {
  const int64_t all_ns = Nanoseconds(ClockOf(tid_, CpuClock::kUserAndSystemTicks));
  const int64_t user_ns = Nanoseconds(ClockOf(tid_, CpuClock::kUserTicks));
  const int64_t in_user_ns = user_ns - std::exchange(user_ticks_ns_, user_ns);
  const int64_t seen_ns =
      all_ns - std::exchange(all_ticks_ns_, all_ns) - std::min(in_user_ns, TickNanoseconds());
  if (seen_ns <= 0) return {};
  used_ns -= used_ns % period_ns_;  // The task clock's next signal takes the rest.
  exact_ns_ += used_ns;
  return account_.Divide(used_ns, seen_ns, HasSlept());
}

// Since the last call.
bool ThreadTimers::HasSlept() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(sleeps_, usage.ru_nvcsw) != usage.ru_nvcsw;
}

const TimeSample* ThreadTimers::ExchangeTickSample(const siginfo_t& info,
                                                   const TimeSample* sample) {
  return HasMark(info, cpu_mark) ? std::exchange(tick_sample_, sample) : nullptr;
}

uint64_t ThreadTimers::TakeWallNanoseconds(const siginfo_t& info) {
  const uint64_t own_ns = HasMark(info, wall_mark) ? (1 + info.si_overrun) * period_ns_ : 0;
  return own_ns + std::exchange(postponed_wall_ns_, 0);
}

}  // namespace tally
