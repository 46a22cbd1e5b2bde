#include "lib/profiler/helper_thread.h"

#include <pthread.h>

#include <algorithm>

#include "lib/base/log.h"
#include "lib/profiler/session.h"
#include "lib/profiler/signal_mask.h"

namespace tally::helper_thread {
namespace {

constexpr int64_t kSearchPeriod = kNanosecondsPerSecond / 100;
constexpr int64_t kLongestSleep = kNanosecondsPerSecond / 10;

constinit bool searches = false;

bool charges_wall_time() { return Session::settings().wall == WallTime::kFromShadowStacks; }

void KeepOutOfProfile() {
  sigset_t all;
  sigfillset(&all);
  signal_mask::SetInKernel(all);
  pthread_setname_np(pthread_self(), "tallyprof");
  const StateGuard guard;
  if (Thread* self = Thread::Attach(guard)) self->unsampled = true;
  sampler::PauseThisThread(guard);
}

void* Run(void*) {
  KeepOutOfProfile();
  const int64_t interval = Session::settings().interval_ns;
  int64_t next_snapshot = Nanoseconds(CLOCK_MONOTONIC) + interval;
  // Returning ends a process whose own threads have all called pthread_exit.
  while (!IsLastThread()) {
    const bool running = Session::MayBeRunning();
    int64_t pause = searches && running ? kSearchPeriod : kLongestSleep;
    if (searches && running) sampler::AddAllThreads(StateGuard());
    if (charges_wall_time()) {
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
    const timespec time = ToTimespec(pause);
    nanosleep(&time, nullptr);
  }
  return nullptr;
}

}  // namespace

void StartIfNeeded(bool finds_threads) {
  searches = finds_threads;
  if (!searches && !charges_wall_time() && Session::settings().interval_ns == 0) return;
  // Born with every signal blocked, so that it never takes one meant for the program.
  pthread_attr_t attributes;
  sigset_t all;
  sigfillset(&all);
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &all);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread;
  if (const int error = pthread_create(&thread, &attributes, Run, nullptr)) {
    LogLine() << "tallyprof: cannot start the profiler's thread: " << ErrorText(error);
  }
  pthread_attr_destroy(&attributes);
}

}  // namespace tally::helper_thread
