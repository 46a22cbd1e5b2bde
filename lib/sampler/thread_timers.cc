#include "lib/sampler/thread_timers.h"

#include <algorithm>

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

bool ThreadTimers::Start(pid_t tid, const TimerSettings& settings, int64_t first_ns) {
  tid_ = tid;
  period_ns_ = settings.period_ns;
  accounted_ns_ = Nanoseconds(ClockOf(tid, CpuClock::kExact)) + first_ns - period_ns_;
  const Pulse pulse = {tid, settings.signal, period_ns_};
  timer_ = StartTimer(pulse, ClockOf(tid, CpuClock::kExact), &cpu_mark, first_ns);
  if (!running()) return false;
  if (period_ns_ < TickNanoseconds()) {
    task_clock_ = StartTaskClock(pulse);
    system_ns_ = SystemTime();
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
}

uint64_t ThreadTimers::TakePeriods(const siginfo_t& info) {
  if (!running() || HasMark(info, wall_mark)) return 0;
  const int64_t due = (Nanoseconds(ClockOf(tid_, CpuClock::kExact)) - accounted_ns_) / period_ns_;
  int64_t periods = due;
  if (task_clock_ != nullptr && info.si_code == POLL_IN) {
    periods = std::min<int64_t>(due, 1);
  } else if (task_clock_ != nullptr) {
    // What the task clock has skipped belongs to the next tick that falls in the kernel.
    const int64_t before = std::exchange(system_ns_, SystemTime());
    if (system_ns_ <= before && due * period_ns_ < 8 * TickNanoseconds()) periods = 0;
  }
  if (periods <= 0) return 0;
  accounted_ns_ += periods * period_ns_;
  return periods;
}

uint64_t ThreadTimers::WallNanoseconds(const siginfo_t& info) const {
  return running() && HasMark(info, wall_mark) ? (1 + info.si_overrun) * period_ns_ : 0;
}

int64_t ThreadTimers::SystemTime() const {
  return Nanoseconds(ClockOf(tid_, CpuClock::kUserAndSystemTicks)) -
         Nanoseconds(ClockOf(tid_, CpuClock::kUserTicks));
}

}  // namespace tally
