// What callbacks.cc works with, and entries.cc prepares.
#pragma once

#include "lib/base/range.h"
#include "lib/calls/marks.h"

namespace tally::plugin {

// A thread's last walk from a callback to a marker.
struct LastWalk {
  struct Word {
    uintptr_t address;
    uintptr_t value;
  };

  Range stack;     // The part of its own that the thread has been seen to use.
  bool is_in_use;  // A signal handler must then leave it alone.

  const ReturnPoint* start;
  uintptr_t sp;
  uintptr_t fp;
  bool uses_first_fp;
  uint64_t era;
  size_t word_count;
  Word words[48];
  abi::Slot* slot;  // Null if the walk has failed.
};

// Null until the thread's first callback.
inline constinit thread_local LastWalk* last_walk = nullptr;

// Whether code with the hooks or fast counts has run. It has no markers, so a walk would pass it.
inline constinit std::atomic<bool> has_other_ways = false;

}  // namespace tally::plugin
