// The one owner of fork: a library registers with the C library once, and fixes the order here.
#pragma once

#include <sys/types.h>

namespace tally {

// In the order in which they go on after a fork. They get ready in the opposite one.
enum class ForkParty { kThreadList, kAllocator, kHeapProfiler, kCpuProfiler, kCount };

// Any may be null. The first three run between the program's own handlers, which may hold its
// malloc's lock. errno is kept for them.
struct ForkHandlers {
  void (*before)() = nullptr;
  void (*in_parent)() = nullptr;
  void (*in_child)() = nullptr;
  void (*in_child_that_may_allocate)() = nullptr;
};

// Call it at start-up. `handlers` must last for good.
void JoinForks(ForkParty party, const ForkHandlers& handlers);

// Put it around a call that forks: the last kind of handler then waits until the scope ends, when
// the program's have run. Without one, it cannot wait.
class ForkScope {
 public:
  ForkScope();
  ForkScope(const ForkScope&) = delete;
  ForkScope& operator=(const ForkScope&) = delete;
  ~ForkScope();
};

// False in the child of vfork, which shares this memory, or of a raw fork system call.
// Async-signal-safe.
bool InOwnProcess();

}  // namespace tally
