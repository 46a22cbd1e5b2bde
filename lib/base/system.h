// Small facts about the running process. Everything here is async-signal-safe.
#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <ctime>

#include "lib/base/libc.h"

namespace tally {

inline constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;

// Restores errno when the scope ends: the program must not see our failed calls.
class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

// The clock's reading, or -1 if it is the CPU clock of a thread that has ended.
inline int64_t Nanoseconds(clockid_t clock) {
  timespec now;
  if (clock_gettime(clock, &now) != 0) return -1;
  return now.tv_sec * kNanosecondsPerSecond + now.tv_nsec;
}

inline timespec ToTimespec(int64_t nanoseconds) {
  return {nanoseconds / kNanosecondsPerSecond, nanoseconds % kNanosecondsPerSecond};
}

// Never a cancellation point.
inline void Sleep(int64_t nanoseconds) {
  const timespec time = ToTimespec(nanoseconds);
  syscall(SYS_nanosleep, &time, nullptr);
}

// Of a resource such as RLIMIT_STACK.
inline rlim_t SoftLimit(int resource) {
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  syscall(SYS_prlimit64, 0, resource, nullptr, &limit);
  return limit.rlim_cur;
}

// The number of processors that this thread may run on.
inline size_t ProcessorCount() {
  const KeepErrno keep_errno;
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

}  // namespace tally
