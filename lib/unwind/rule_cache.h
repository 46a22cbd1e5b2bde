// Frame rules by address, shared by all threads. Async-signal-safe; lookups take no lock.
#pragma once

#include <atomic>

#include "lib/unwind/frame_rule.h"

namespace tally {

class RuleCache {
 public:
  // The rule for the call that returns to `address`, or null outside the modules' code or if
  // there is no memory. The cache holds one entry for each call instruction ever seen in a stack.
  static const FrameRule* ForReturnAddress(uintptr_t address) {
    const Entry* entry = BucketOf(address).load(std::memory_order_acquire);
    if (entry != nullptr && entry->address == address) [[likely]] {
      return &entry->rule;
    }
    return FindOrAdd(address);
  }

 private:
  struct Entry {
    uintptr_t address;
    const Module* module;
    FrameRule rule;
    const Entry* next;
  };

  static constexpr int kBucketBits = 14;

  static std::atomic<const Entry*>& BucketOf(uintptr_t address) {
    return buckets_[(address ^ address >> kBucketBits) % (1 << kBucketBits)];
  }
  static const FrameRule* FindOrAdd(uintptr_t address);
  static const FrameRule* Add(std::atomic<const Entry*>& bucket, uintptr_t address,
                              const Module& module);

  // Modules that can be unloaded take turns at one address, so theirs are spread by module too.
  static constinit std::atomic<const Entry*> buckets_[1 << kBucketBits];
  static constinit std::atomic<const Entry*> unloadable_buckets_[1 << 15];
};

// Whether `address` is the start of the trampoline that signal handlers return to.
bool IsSignalReturn(uintptr_t address);

}  // namespace tally
