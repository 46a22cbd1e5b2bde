// The allocator's start in a process, and in the child of a fork.
#include <unistd.h>

#include "lib/alloc/core.h"
#include "lib/alloc/observer.h"
#include "lib/alloc/settings.h"
#include "lib/alloc/thread_cache.h"
#include "lib/base/checkers.h"
#include "lib/base/environment.h"
#include "lib/base/fork.h"
#include "lib/base/system.h"

namespace tally::alloc {
namespace {

constinit std::atomic<bool> start_claimed = false;

void ResumeInChild() {
  ThreadCache::ForgetOtherThreads();
  UnlockAllocator();
}

// Calls that come meanwhile, from the heap tools or other threads, are served without waiting.
void StartOnce() {
  if (start_claimed.exchange(true)) return;
  const KeepErrno keep_errno;
  KeepFromTitle({"HEAP_PROFILE_", "MALLOCSTATS="});  // All others are read at once.
  ReadSettingsFromEnvironment();
  static constexpr ForkHandlers kAtFork = {LockAllocator, UnlockAllocator, ResumeInChild};
  JoinForks(ForkParty::kAllocator, kAtFork);
  StartHeapTools();
  has_started.store(true, std::memory_order_release);
  UpdateFastPaths();
}

// By now a null `environ` means that the program has cleared it.
[[gnu::constructor(101)]] void StartAtLoad() {
  BypassInterceptors();
  StartOnce();
}

}  // namespace

// In a static program libc allocates while it sets its loader up, and names the program after that.
void Start() {
  if (environ != nullptr && program_invocation_name[0] != '\0') StartOnce();
}

}  // namespace tally::alloc
