// Finds out whether memory can be read, without risking a fault. Async-signal-safe; keeps errno.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tally {

// One or two system calls. `size` is at least 8 and at most a page.
bool IsReadable(uintptr_t address, size_t size = sizeof(uintptr_t));

// Safe even if another thread unmaps the memory meanwhile. False if any of it cannot be read.
bool CopyIfReadable(uintptr_t address, void* copy, size_t size);

// The part of the calling thread's own stack that it is known to have used: all of it readable.
class OwnStack {
 public:
  // Extends the known part down to `sp`, the caller's stack pointer, if that is on the thread's
  // own stack and not on a fiber's or a signal stack. No system call once a depth has been seen.
  static const OwnStack& Reaching(uintptr_t sp) {
    if (!instance_.Contains(sp) && sp > instance_.floor_) [[unlikely]] {
      instance_.Extend(sp);
    }
    return instance_;
  }

  bool Contains(uintptr_t address) const { return address >= low_ && address < high_; }
  uintptr_t low() const { return low_; }
  uintptr_t high() const { return high_; }

 private:
  void Extend(uintptr_t sp);

  static constinit thread_local OwnStack instance_;

  uintptr_t low_ = 0;
  uintptr_t high_ = 0;
  uintptr_t floor_ = 0;  // The stack is known not to reach this far down.
};

}  // namespace tally
