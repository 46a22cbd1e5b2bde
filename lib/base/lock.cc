#include "lib/base/lock.h"

#include "lib/base/futex.h"
#include "lib/base/signals.h"

namespace tally {
namespace {

constexpr int kSpinsBeforeSleep = 200;

// Enough stack for anything that runs with signals blocked.
constexpr size_t kStackHeadroom = 2048;

constinit thread_local int blocked_depth = 0;

constinit std::atomic<pid_t> forked_from = 0;

// A stack overflow while SIGSEGV is blocked kills the process before any handler runs, so let it
// happen before signals are blocked. A read, since the bytes may lie past a small signal stack.
[[gnu::noinline]] void TouchStackHeadroom() {
  char headroom[kStackHeadroom];
  char* lowest = headroom;
  asm("" : "+r"(lowest), "=m"(headroom));
  *static_cast<volatile char*>(lowest);
}

}  // namespace

void Mutex::LockSlow() {
  for (int spin = 0; spin < kSpinsBeforeSleep; ++spin) {
    if (state_.load(std::memory_order_relaxed) == kFree && try_lock()) return;
  }
  while (state_.exchange(kContended, std::memory_order_acquire) != kFree) {
    WaitWhileEqual(state_, kContended);
  }
}

void Mutex::WakeOne() { Wake(state_); }

SignalsBlocked::SignalsBlocked() : restores_mask_(blocked_depth == 0) {
  if (restores_mask_) {
    TouchStackHeadroom();
    previous_mask_ = ChangeKernelMask(SIG_SETMASK, kAllSignals);
  }
  ++blocked_depth;
}

SignalsBlocked::SignalsBlocked(ByKernel) { ++blocked_depth; }

SignalsBlocked::~SignalsBlocked() {
  --blocked_depth;
  if (restores_mask_) ChangeKernelMask(SIG_SETMASK, previous_mask_);
}

bool SignalsBlocked::AreNow() { return blocked_depth != 0; }

void SignalSafeLock::ForgetHoldersAfterFork(pid_t parent) { forked_from = parent; }

void SignalSafeLock::Acquire() {
  const pid_t self = getpid();
  pid_t expected = 0;
  while (!holder_.compare_exchange_strong(expected, self)) {
    // A foreign holder is a thread that fork left behind, or a live relative through vfork.
    const bool foreign = expected != self;
    if (foreign && expected == forked_from) continue;
    constexpr timespec kPatience = {1, 0};
    ++waiters_;
    const bool changed = WaitWhileEqual(holder_, expected, foreign ? &kPatience : nullptr);
    --waiters_;
    if (changed) expected = 0;
  }
}

void SignalSafeLock::Release() {
  holder_ = 0;
  if (waiters_ != 0) Wake(holder_);
}

}  // namespace tally
