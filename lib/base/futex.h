// Sleeping until a word of this process changes. Async-signal-safe; keeps errno.
#pragma once

#include <linux/futex.h>

#include <atomic>

#include "lib/base/system.h"

namespace tally {

// May return early. False if the time ran out.
inline bool WaitWhileEqual(std::atomic<int>& word, int value, const timespec* timeout = nullptr) {
  const KeepErrno keep_errno;
  return syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, timeout) == 0 || errno != ETIMEDOUT;
}

inline void Wake(std::atomic<int>& word, int most_threads = 1) {
  const KeepErrno keep_errno;
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, most_threads);
}

}  // namespace tally
