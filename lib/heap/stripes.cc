#include "lib/heap/stripes.h"

#include <sched.h>

namespace tally::heap::ledger {
namespace {

// A stripe's holder may be stuck in a signal handler that waits for us.
constexpr int64_t kPatience = kNanosecondsPerSecond;

bool WaitFor(Mutex& mutex) {
  Stripes::FreeInheritedLocks();
  const int64_t deadline = Nanoseconds(CLOCK_MONOTONIC) + kPatience;
  while (!mutex.try_lock()) {
    if (Nanoseconds(CLOCK_MONOTONIC) > deadline) return false;
    sched_yield();
  }
  return true;
}

}  // namespace

// Another library's fork handler may allocate in the child before ours has run.
void Stripes::FreeInheritedLocks() {
  if (forked_from_ == 0 || forked_from_ == getpid()) return;
  forked_from_ = 0;
  for (Stripe& stripe : all_) new (&stripe.mutex) Mutex;
}

Stripes::HoldAll::HoldAll() : entered_(Enter()) {
  for (size_t index = 0; entered_ && index < kStripeCount; ++index) {
    held_[index] = all_[index].mutex.try_lock() || WaitFor(all_[index].mutex);
  }
}

Stripes::HoldAll::~HoldAll() {
  for (size_t index = 0; index < kStripeCount; ++index) {
    if (held_[index]) all_[index].mutex.unlock();
  }
  if (entered_) Leave();
}

}  // namespace tally::heap::ledger
