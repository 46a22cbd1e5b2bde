#pragma once

#include <atomic>

#include "lib/base/threads.h"

namespace tally {

// Time that a thread has waited for a core. Nobody else can see the stack of such a thread, so the
// time waits here for its next CPU sample.
struct CoreWait final : ThreadPart {
  std::atomic<int64_t> nanoseconds = 0;
};

}  // namespace tally
