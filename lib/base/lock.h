// Locks that need no construction, no malloc and no libpthread.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "lib/base/checkers.h"

namespace tally {

// An ordinary mutex, for std::lock_guard. Not for signal handlers. Keeps errno.
class Mutex {
 public:
  void lock() {
    if (!try_lock()) [[unlikely]] {
      LockSlow();
    }
  }
  bool try_lock() {
    int expected = kFree;
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
  }
  void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kContended) [[unlikely]] {
      WakeOne();
    }
  }

 private:
  static constexpr int kFree = 0;
  static constexpr int kHeld = 1;
  static constexpr int kContended = 2;

  void LockSlow();
  void WakeOne();

  std::atomic<int> state_ = kFree;
};

// Blocks every signal in this thread until the scope ends. A lock that signal handlers take may be
// held only inside such a scope; functions ask for a reference to one as proof. Scopes nest.
class SignalsBlocked {
 public:
  // For a handler whose sa_mask blocks everything already: no system call is made.
  struct ByKernel {};

  SignalsBlocked();
  explicit SignalsBlocked(ByKernel);
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked();

  // Whether the calling thread is inside such a scope.
  static bool AreNow();

 private:
  valgrind::Unwatched unwatched_;  // What runs here reads stacks, and shares data under our locks.
  bool restores_mask_ = false;
  uint64_t previous_mask_ = 0;
};

// A lock that signal handlers may take.
//
// It is never held across fork, which would deadlock with a thread that waits for it inside
// malloc. Instead a child takes over a lock that a thread of its parent held, so the data under
// such a lock must be usable after any prefix of an update.
class SignalSafeLock {
 public:
  class Guard {
   public:
    explicit Guard(SignalSafeLock& lock) : lock_(lock) { lock_.Acquire(); }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() { lock_.Release(); }

   private:
    SignalsBlocked blocked_;
    SignalSafeLock& lock_;
  };

  // For fork.h. A child that came from a raw system call waits a moment for each lock instead.
  static void ForgetHoldersAfterFork(pid_t parent);

 private:
  void Acquire();
  void Release();

  std::atomic<pid_t> holder_ = 0;  // The holder's process id; 0 when free.
  std::atomic<int> waiters_ = 0;
};

}  // namespace tally
