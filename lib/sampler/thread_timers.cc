#include "lib/sampler/thread_timers.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include <algorithm>

#include "lib/base/memory.h"

namespace tally {
namespace {

// Their addresses mark our timers' signals.
constinit char cpu_mark = 0;
constinit char wall_mark = 0;

bool HasMark(const siginfo_t& info, const char& mark) {
  return info.si_code == SI_TIMER && info.si_value.sival_ptr == &mark;
}

// The kernel's encoding of a thread's CPU clocks, as pthread_getcpuclockid makes it.
enum CpuClock { kUserAndSystemTicks = 0, kUserTicks = 1, kExact = 2 };
clockid_t ClockOf(pid_t tid, CpuClock clock) {
  constexpr unsigned kPerThread = 4;
  return static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3 | kPerThread | clock);
}

int64_t TickNanoseconds() {
  timespec tick = {};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return tick.tv_nsec;
}

}  // namespace

bool ThreadTimers::IsOurs(const siginfo_t& info) {
  return info.si_code == POLL_IN || HasMark(info, cpu_mark) || HasMark(info, wall_mark);
}

bool ThreadTimers::Start(pid_t tid, const TimerSettings& settings, int64_t first_ns) {
  tid_ = tid;
  period_ns_ = settings.period_ns;
  accounted_ns_ = Nanoseconds(ClockOf(tid, kExact)) + first_ns - period_ns_;
  timer_ = StartTimer(ClockOf(tid, kExact), &cpu_mark, settings.signal, first_ns);
  if (!running()) return false;
  if (period_ns_ < TickNanoseconds()) StartTaskClock(settings.signal);
  if (settings.wall != WallTime::kBySignal) return true;
  wall_timer_ = StartTimer(CLOCK_MONOTONIC, &wall_mark, settings.signal, first_ns);
  return wall_timer_ != kNoTimer;
}

int ThreadTimers::StartTimer(clockid_t clock, char* mark, int signal, int64_t first_ns) const {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signal;
  event.sigev_value.sival_ptr = mark;
  event._sigev_un._tid = tid_;
  int timer;
  if (syscall(SYS_timer_create, clock, &event, &timer) != 0) return kNoTimer;
  const itimerspec times = {ToTimespec(period_ns_), ToTimespec(first_ns)};
  syscall(SYS_timer_settime, timer, 0, &times, nullptr);
  return timer;
}

void ThreadTimers::Stop() {
  for (const int timer : {timer_, wall_timer_}) {
    if (timer != kNoTimer) syscall(SYS_timer_delete, timer);
  }
  if (task_clock_ != nullptr) UnmapPages(task_clock_, PageSize());
  Forget();
}

void ThreadTimers::Forget() {
  timer_ = wall_timer_ = kNoTimer;
  task_clock_ = nullptr;
}

uint64_t ThreadTimers::TakePeriods(const siginfo_t& info) {
  if (!running() || HasMark(info, wall_mark)) return 0;
  const int64_t due = (Nanoseconds(ClockOf(tid_, kExact)) - accounted_ns_) / period_ns_;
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

void ThreadTimers::StartTaskClock(int signal) {
  perf_event_attr attributes = {};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_TASK_CLOCK;
  attributes.sample_period = period_ns_;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  const auto event = static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, tid_, -1, -1, PERF_FLAG_FD_CLOEXEC));
  if (event < 0) return;
  const f_owner_ex owner = {F_OWNER_TID, tid_};
  if (fcntl(event, F_SETOWN_EX, &owner) == 0 && fcntl(event, F_SETSIG, signal) == 0 &&
      fcntl(event, F_SETFL, O_ASYNC) == 0) {
    const long page = syscall(SYS_mmap, nullptr, PageSize(), PROT_READ, MAP_SHARED, event, 0L);
    if (page != -1) task_clock_ = reinterpret_cast<void*>(page);
    system_ns_ = SystemTime();
  }
  CloseFile(event);
}

int64_t ThreadTimers::SystemTime() const {
  return Nanoseconds(ClockOf(tid_, kUserAndSystemTicks)) - Nanoseconds(ClockOf(tid_, kUserTicks));
}

}  // namespace tally
