// The parts of the ledger that threads count in, and their locks. Async-signal-safe.
#pragma once

#include <atomic>
#include <span>

#include "lib/base/lock.h"
#include "lib/base/system.h"
#include "lib/heap/ledger.h"

namespace tally::heap::ledger {

// One stack's blocks in one range of sizes.
struct alignas(64) Entry {
  Counts now;
  uint64_t peak_number;
  int size_range;

  alignas(64) Counts at_peak;  // Valid if `peak_number` is the current one; otherwise `now` is.
  std::atomic<Entry*> next;    // Of the same stack.
};

struct alignas(64) Stripe {
  Mutex mutex;
  Totals unreported;

  // It reports before the bytes in use have changed by `leeway`, or `credit` bytes have passed.
  int64_t leeway = 0;
  int64_t credit = 0;

  ByStack<std::atomic<Entry*>> entries;

  template <typename Visitor>
  void ForEachEntry(StackId stack, Visitor visit) const {
    const auto* first = entries.Find(stack);
    for (Entry* entry = first != nullptr ? first->load() : nullptr; entry != nullptr;
         entry = entry->next) {
      visit(*entry);
    }
  }
};

inline constexpr size_t kStripeCount = 16;

class Stripes {
 public:
  static Stripe& Own() {
    if (own_ == nullptr) [[unlikely]] {
      own_ = &all_[threads_seen_++ % kStripeCount];
    }
    return *own_;
  }
  static std::span<Stripe> InUse() {
    return {all_, std::min(threads_seen_.load(std::memory_order_relaxed), kStripeCount)};
  }

  // For the fork handlers.
  static void NoteFork(pid_t parent_or_none) { forked_from_ = parent_or_none; }
  static void FreeInheritedLocks();

  // A signal handler that comes while its thread holds one of these goes on without a lock.
  class HoldOne {
   public:
    explicit HoldOne(Stripe& stripe) : mutex_(Enter() ? &stripe.mutex : nullptr) {
      if (mutex_ == nullptr || mutex_->try_lock()) return;
      FreeInheritedLocks();
      mutex_->lock();
    }
    HoldOne(const HoldOne&) = delete;
    ~HoldOne() {
      if (mutex_ == nullptr) return;
      mutex_->unlock();
      Leave();
    }

   private:
    Mutex* mutex_;
  };

  class HoldAll {
   public:
    HoldAll();
    HoldAll(const HoldAll&) = delete;
    ~HoldAll();

   private:
    const KeepErrno keep_errno_;
    const bool entered_;
    bool held_[kStripeCount] = {};
  };

 private:
  static bool Enter() {
    if (IsSingleThreaded() || inside_) return false;
    inside_ = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return true;
  }
  static void Leave() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    inside_ = false;
  }

  static inline constinit Stripe all_[kStripeCount];
  static inline constinit std::atomic<size_t> threads_seen_ = 0;
  static inline constinit thread_local Stripe* own_ = nullptr;
  static inline constinit thread_local bool inside_ = false;
  static inline constinit thread_local pid_t forked_from_ = 0;  // While this thread is in fork.
};

}  // namespace tally::heap::ledger
