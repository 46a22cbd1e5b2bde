#pragma once

#include <csignal>
#include <cstdint>

#include "lib/base/system.h"
#include "lib/sampler/thread_timers.h"

namespace tally {

// What the environment asks of every profile. doc/reference.md describes the variables.
struct Settings {
  enum class Format { kAuto, kProto, kLegacy };

  // Prints a line for each value that cannot be used.
  static Settings FromEnvironment();

  int64_t period_ns = kNanosecondsPerSecond / 100;
  int64_t interval_ns = 0;  // Between snapshots; 0 for none.
  int timer_signal = SIGPROF;
  WallTime wall = WallTime::kNone;
  Format format = Format::kAuto;
};

}  // namespace tally
