#include "lib/base/timers.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include <csignal>

#include "lib/base/call_filter.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

namespace tally {

// The kernel's encoding, as pthread_getcpuclockid makes it.
clockid_t ClockOf(pid_t tid, CpuClock clock) {
  constexpr unsigned kPerThread = 4;
  return static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3 | kPerThread |
                                static_cast<unsigned>(clock));
}

int64_t TickNanoseconds() {
  timespec tick = {};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return tick.tv_nsec;
}

int StartTimer(const Pulse& pulse, clockid_t clock, void* mark, int64_t first_ns) {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = pulse.signal;
  event.sigev_value.sival_ptr = mark;
  event._sigev_un._tid = pulse.tid;
  int timer;
  if (syscall(SYS_timer_create, clock, &event, &timer) != 0) return kNoTimer;
  const itimerspec times = {ToTimespec(pulse.period_ns), ToTimespec(first_ns)};
  syscall(SYS_timer_settime, timer, 0, &times, nullptr);
  return timer;
}

void StopTimer(int timer) {
  if (timer != kNoTimer) syscall(SYS_timer_delete, timer);
}

void PrepareTaskClocks(int64_t period_ns) {
  if (period_ns < TickNanoseconds()) MayCall(FilteredCall::kPerfEventOpen);
}

void* StartTaskClock(const Pulse& pulse) {
  if (!MayCall(FilteredCall::kPerfEventOpen)) return nullptr;
  perf_event_attr attributes = {};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_TASK_CLOCK;
  attributes.sample_period = pulse.period_ns;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  const auto event = static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, pulse.tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
  if (event < 0) return nullptr;
  long page = -1;
  const f_owner_ex owner = {F_OWNER_TID, pulse.tid};
  if (fcntl(event, F_SETOWN_EX, &owner) == 0 && fcntl(event, F_SETSIG, pulse.signal) == 0 &&
      fcntl(event, F_SETFL, O_ASYNC) == 0) {
    page = syscall(SYS_mmap, nullptr, PageSize(), PROT_READ, MAP_SHARED, event, 0L);
  }
  CloseFile(event);
  return page != -1 ? reinterpret_cast<void*>(page) : nullptr;
}

void StopTaskClock(void* clock) {
  if (clock != nullptr) UnmapPages(clock, PageSize());
}

}  // namespace tally
