// Clocks and timers that belong to one thread. Async-signal-safe.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>

namespace tally {

enum class CpuClock { kUserAndSystemTicks = 0, kUserTicks = 1, kExact = 2 };
clockid_t ClockOf(pid_t tid, CpuClock clock);

// The time between two of the kernel's ticks.
int64_t TickNanoseconds();

// A signal that a thread is to get again and again.
struct Pulse {
  pid_t tid;
  int signal;
  int64_t period_ns;
};

inline constexpr int kNoTimer = -1;

// A POSIX timer, whose signals carry `mark` as their value. kNoTimer, with errno set, if refused.
int StartTimer(const Pulse& pulse, clockid_t clock, void* mark, int64_t first_ns);
void StopTimer(int timer);

// A perf_event clock of the thread's time outside the kernel, whose signals have the code POLL_IN.
// Returns a mapping, which keeps it open without a descriptor; null if the system allows none.
void* StartTaskClock(const Pulse& pulse);
void StopTaskClock(void* clock);

// Call it before there are threads, so that each need not find out what a seccomp filter allows.
void PrepareTaskClocks(int64_t period_ns);

}  // namespace tally
