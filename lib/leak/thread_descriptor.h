// glibc's record of a thread, which lies at the top of the thread's stack and outlives it there.
//
// Its layout is private and changes between releases. So the fields are found at start-up, by
// looking for known values in the main thread's, and each descriptor is checked against them.
#pragma once

#include <sys/types.h>

#include <optional>

#include "lib/base/range.h"

namespace tally::leak {

class ThreadDescriptor {
 public:
  // Call it on the main thread. False if the layout is not recognised.
  static bool LearnLayout();

  // True until the C library calls main. Any thread may ask.
  static bool IsBeforeMain();

  // Each descriptor has one word that points so far below itself, which is how a scan finds them.
  static constexpr uintptr_t kTelltaleDistance = 512;

  // The descriptor that such a word belongs to, if it is one, lies in `readable`, and is not the
  // main thread's.
  static std::optional<ThreadDescriptor> FromTelltale(uintptr_t word, Range readable);

  // False if its fields contradict the layout. The rest then means nothing.
  bool IsUnderstood() const;

  // The thread's guard, stack, static TLS and descriptor.
  Range stack() const;
  bool stack_is_programs() const;

  // Not positive before the thread starts, or from its last instructions on.
  pid_t tid() const;

  // For a thread that is not running.
  enum class State {
    kUnstarted,   // Its argument is among fields(). Also one that failed, or was lost in a fork.
    kAwaitsJoin,  // Its result is among fields().
    kReleased,    // It was joined or detached.
  };
  State state() const;
  Range fields() const;

  // Points into the block that lists the thread's dynamic TLS.
  uintptr_t tls_table() const;

 private:
  explicit ThreadDescriptor(uintptr_t address) : address_(address) {}

  uintptr_t address_;
};

}  // namespace tally::leak
