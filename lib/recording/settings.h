#pragma once

#include <csignal>
#include <cstdint>

#include "lib/base/system.h"

namespace tally {

enum class WallTime { kNone, kByLooking, kBySignal };

// Runs in the handler on the sampled thread; 0 discards the sample.
struct SampleFilter {
  int (*accepts)(void*) = nullptr;
  void* argument = nullptr;
};

// What one profile is to hold.
struct Settings {
  enum class Format { kAuto, kProto, kLegacy };
  enum class Span {
    kPartOfProcess,
    kFirstProcess,
    kOtherProcess,  // One of maybe thousands, whose profiles will be summed.
  };

  int64_t period_ns = kNanosecondsPerSecond / 100;
  int64_t interval_ns = 0;  // Between snapshots; 0 for none.
  int timer_signal = SIGPROF;
  WallTime wall = WallTime::kNone;
  bool contention = false;
  bool timeline = false;
  Format format = Format::kAuto;
  Span span = Span::kPartOfProcess;
  SampleFilter filter;
  bool must_find_threads = false;  // They do not come through our pthread_create.
  bool sees_unloading = true;      // The program's dlclose is ours.
};

}  // namespace tally
