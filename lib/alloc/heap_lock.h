// The allocator's locks nest in this order: the list of thread caches, one shard of the central
// store, the page heap, metadata.
#pragma once

#include "lib/base/libc.h"
#include "lib/base/lock.h"

namespace tally::alloc {

// How many times this thread has locked the whole allocator.
inline constinit thread_local int whole_lock_depth = 0;

// A mutex that lets the holder of the whole allocator through, because other libraries' fork
// handlers may allocate between ours. It is skipped while the process has one thread.
class HeapLock {
 public:
  void lock() {
    if (whole_lock_depth != 0) return;
    // An atomic instruction would wait for all of the program's pending stores.
    if (IsSingleThreaded()) return;
    mutex_.lock();
    taken_ = true;
  }
  void unlock() {
    if (whole_lock_depth != 0 || !taken_) return;
    taken_ = false;
    mutex_.unlock();
  }

 private:
  Mutex mutex_;
  bool taken_ = false;
};

}  // namespace tally::alloc
