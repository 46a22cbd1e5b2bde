// Unwinding takes several kilobytes of stack, which a fiber may not have.
#include <algorithm>

#include "lib/base/signals.h"
#include "lib/base/spare_stack.h"
#include "lib/heap/stack_table.h"
#include "lib/unwind/stack_trace.h"

namespace tally::heap {
namespace {

// There are as many as were ever in use at once. They lie where leak checks do not look.
struct Workshop {
  std::atomic<bool> is_taken;
  Workshop* next;

  const void* caller;
  const Stack* result;
  uintptr_t frames[kMaxDepth + kMostFramesOfAllocator];
  Detour detour;
  char stack[32 << 10];
};

constinit std::atomic<Workshop*> workshops = nullptr;
constinit thread_local Workshop* own_workshop = nullptr;

Workshop* TakeWorkshop() {
  for (Workshop* workshop = workshops; workshop != nullptr; workshop = workshop->next) {
    if (!workshop->is_taken.exchange(true)) return workshop;
  }
  auto* fresh = static_cast<Workshop*>(stack_arena.Allocate(sizeof(Workshop), alignof(Workshop)));
  if (fresh == nullptr) return nullptr;
  fresh->is_taken = true;
  while (!workshops.compare_exchange_weak(fresh->next, fresh)) continue;
  return fresh;
}

void Work() {
  Workshop& workshop = *own_workshop;
  const std::span<uintptr_t> all(workshop.frames,
                                 CaptureInterruptedStack(workshop.detour.origin, workshop.frames));
  const std::span ours = all.first(std::min(all.size(), kMostFramesOfAllocator));
  const auto caller = reinterpret_cast<uintptr_t>(workshop.caller);
  const size_t skip = std::ranges::find(ours, caller) - ours.begin();
  workshop.frames[skip] = caller;
  const size_t depth = skip < ours.size() ? std::min(all.size() - skip, kMaxDepth) : 1;
  workshop.result = Intern({workshop.frames + skip, depth});
}

}  // namespace

[[gnu::noinline]] const Stack* UnwindAside(const void* caller) {
  __builtin_unwind_init();  // The registers go onto this stack, for a leak check to find.
  const KeepErrno keep_errno;
  Workshop* workshop = TakeWorkshop();
  if (workshop == nullptr) return nullptr;
  workshop->caller = caller;
  const SignalBits mask = ChangeKernelMask(SIG_SETMASK, kAllSignals);
  own_workshop = workshop;
  workshop->detour.Run(Work, workshop->stack);
  ChangeKernelMask(SIG_SETMASK, mask);
  const Stack* stack = workshop->result;
  workshop->is_taken = false;
  return stack;
}

}  // namespace tally::heap
