#include "lib/profiler/helper_thread.h"

#include <algorithm>

#include "lib/profiler/lifecycle.h"
#include "lib/profiler/own_thread.h"

namespace tally::helper_thread {
namespace {

constexpr int64_t kLongestSleep = kNanosecondsPerSecond / 10;
constexpr int64_t kWaitForStart = kNanosecondsPerSecond / 100;

constinit std::atomic<bool> is_busy = false;

int64_t PollPeriod() { return TheRecording().PollPeriod(lifecycle::EnvironmentSettings()); }

void Run() {
  const int64_t interval = lifecycle::EnvironmentSettings().interval_ns;
  int64_t next_snapshot = Nanoseconds(CLOCK_MONOTONIC) + interval;
  while (!HaveProgramThreadsEnded()) {
    is_busy = true;
    const bool running = TheRecording().MayBeRunning();
    int64_t pause = kLongestSleep;
    if (const int64_t period = PollPeriod()) {
      if (running) TheRecording().Poll();
      pause = std::min(pause, running ? period : kWaitForStart);
    }
    if (interval != 0) {
      if (Nanoseconds(CLOCK_MONOTONIC) >= next_snapshot) {
        if (running) TheRecording().Flush();
        next_snapshot =
            std::max(next_snapshot + interval, Nanoseconds(CLOCK_MONOTONIC) + interval / 2);
      }
      pause = std::clamp<int64_t>(next_snapshot - Nanoseconds(CLOCK_MONOTONIC), 0, pause);
    }
    is_busy = false;
    Sleep(pause);
  }
}

}  // namespace

void StartIfNeeded() {
  is_busy = PollPeriod() != 0 || lifecycle::EnvironmentSettings().interval_ns != 0;
  if (is_busy) StartOwnThread(Run);
}

void AwaitRest() {
  for (int waits = 0; waits < 2000 && is_busy; ++waits) Sleep(kNanosecondsPerSecond / 1000);
}

}  // namespace tally::helper_thread
