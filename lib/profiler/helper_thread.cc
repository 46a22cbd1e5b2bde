#include "lib/profiler/helper_thread.h"

#include <algorithm>

#include "lib/profiler/lifecycle.h"
#include "lib/profiler/own_thread.h"

namespace tally::helper_thread {
namespace {

constexpr int64_t kLongestSleep = kNanosecondsPerSecond / 10;
constexpr int64_t kWaitForStart = kNanosecondsPerSecond / 100;

constinit std::atomic<int> busy_threads = 0;
constinit std::optional<pthread_t> poller;

int64_t PollPeriod() { return TheRecording().PollPeriod(lifecycle::EnvironmentSettings()); }

void Rest(int64_t nanoseconds) {
  --busy_threads;
  Sleep(std::clamp<int64_t>(nanoseconds, 0, kLongestSleep));
  ++busy_threads;
}

// It opens files all the time, so it has a table of descriptors to itself.
void Poll() {
  LeaveProgramsDescriptors();
  while (!HaveProgramThreadsEnded()) {
    const bool running = TheRecording().MayBeRunning();
    if (running) TheRecording().Poll();
    Rest(running ? PollPeriod() : kWaitForStart);
  }
  --busy_threads;
}

// It outlives the poller, since the last thread runs exit, and that needs the program's
// descriptors.
void WriteSnapshots() {
  const int64_t interval = lifecycle::EnvironmentSettings().interval_ns;
  int64_t next = Nanoseconds(CLOCK_MONOTONIC) + interval;
  while (!HaveProgramThreadsEnded()) {
    if (interval != 0 && Nanoseconds(CLOCK_MONOTONIC) >= next) {
      if (TheRecording().MayBeRunning()) TheRecording().Flush();
      next = std::max(next + interval, Nanoseconds(CLOCK_MONOTONIC) + interval / 2);
    }
    Rest(interval != 0 ? next - Nanoseconds(CLOCK_MONOTONIC) : kLongestSleep);
  }
  if (poller) pthread_join(*poller, nullptr);
  --busy_threads;
}

}  // namespace

void StartIfNeeded() {
  const bool polls = PollPeriod() != 0;
  const bool is_needed = polls || lifecycle::EnvironmentSettings().interval_ns != 0;
  busy_threads = polls + is_needed;
  poller = polls ? StartOwnThread(Poll) : std::nullopt;
  if (is_needed) StartOwnThread(WriteSnapshots);
}

void AwaitRest() {
  for (int waits = 0; waits < 2000 && busy_threads != 0; ++waits)
    Sleep(kNanosecondsPerSecond / 1000);
}

}  // namespace tally::helper_thread
