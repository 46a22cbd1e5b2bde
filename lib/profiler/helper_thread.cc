#include "lib/profiler/helper_thread.h"

#include <algorithm>

#include "lib/profiler/own_thread.h"
#include "lib/profiler/session.h"

namespace tally::helper_thread {
namespace {

constexpr int64_t kSearchPeriod = kNanosecondsPerSecond / 100;
constexpr int64_t kLongestSleep = kNanosecondsPerSecond / 10;

constinit bool searches = false;

bool ChargesWallTime() { return Session::settings().wall == WallTime::kFromShadowStacks; }

void Run() {
  const int64_t interval = Session::settings().interval_ns;
  int64_t next_snapshot = Nanoseconds(CLOCK_MONOTONIC) + interval;
  while (!HaveProgramThreadsEnded()) {
    const bool running = Session::MayBeRunning();
    int64_t pause = searches && running ? kSearchPeriod : kLongestSleep;
    if (searches && running) sampler::AddAllThreads(StateGuard());
    if (ChargesWallTime()) {
      if (running) sampler::ChargeWallTime(StateGuard());
      pause = std::min(pause, running ? Session::settings().period_ns : kSearchPeriod);
    }
    if (interval != 0) {
      if (Nanoseconds(CLOCK_MONOTONIC) >= next_snapshot) {
        if (running) Session().Flush();
        next_snapshot =
            std::max(next_snapshot + interval, Nanoseconds(CLOCK_MONOTONIC) + interval / 2);
      }
      pause = std::clamp<int64_t>(next_snapshot - Nanoseconds(CLOCK_MONOTONIC), 0, pause);
    }
    Sleep(pause);
  }
}

}  // namespace

void StartIfNeeded(bool finds_threads) {
  searches = finds_threads;
  if (searches || ChargesWallTime() || Session::settings().interval_ns != 0) StartOwnThread(Run);
}

}  // namespace tally::helper_thread
