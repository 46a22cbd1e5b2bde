// The allocator's locks nest in this order: the list of thread caches, one shard of the central
// store, the page heap, metadata.
#pragma once

#include "lib/base/lock.h"

namespace tally::alloc {

// How many times this thread has locked the whole allocator.
inline constinit thread_local int whole_lock_depth = 0;

// A mutex that lets the holder of the whole allocator through, because other libraries' fork
// handlers may allocate between ours.
class HeapLock {
 public:
  void lock() {
    if (whole_lock_depth == 0) mutex_.lock();
  }
  void unlock() {
    if (whole_lock_depth == 0) mutex_.unlock();
  }

 private:
  Mutex mutex_;
};

}  // namespace tally::alloc
