// glibc's record of a thread, which lies at the top of the thread's stack and outlives it there.
//
// Its layout is private and changes between releases. So the fields are found at start-up, by
// looking for known values in the main thread's.
#pragma once

#include <sys/types.h>

#include <optional>

#include "lib/base/memory_map.h"

namespace tally::leak {

class ThreadDescriptor {
 public:
  // Call it on the main thread. False if the layout is not recognised.
  static bool LearnLayout();

  // True until the C library calls main. Any thread may ask.
  static bool IsBeforeMain();

  // Each descriptor has one word that points so far below itself, which is how a scan finds them.
  static constexpr uintptr_t kTelltaleDistance = 512;

  // The descriptor that such a word belongs to, if it is one and tops a stack within `mapping`.
  static std::optional<ThreadDescriptor> FromTelltale(uintptr_t word, Range mapping);

  // The thread's stack, static TLS and descriptor.
  Range stack() const;
  bool stack_is_programs() const;

  // Not positive once the thread has ended.
  pid_t tid() const;

  // True if the thread has ended and may yet be joined. Its result is then among fields().
  bool awaits_join() const;
  Range fields() const;

  // Points into the block that lists the thread's dynamic TLS.
  uintptr_t tls_table() const;

 private:
  explicit ThreadDescriptor(uintptr_t address) : address_(address) {}

  uintptr_t address_;
};

}  // namespace tally::leak
