#include "lib/calls/shadow_reader.h"

#include <algorithm>

#include "lib/calls/thread_calls.h"

namespace tally {
namespace {

// The part of a frame that every call sets.
struct Copy {
  explicit constexpr Copy() = default;
  explicit Copy(const volatile Frame& frame)
      : tagged_sp(frame.tagged_sp),
        callee(frame.callee),
        site(frame.site),
        call_site(frame.call_site) {}
  bool operator==(const Copy&) const = default;

  uintptr_t tagged_sp = 0;
  uintptr_t callee = 0;
  uintptr_t site = 0;
  uintptr_t call_site = 0;
};

constinit Copy copies[kMostFrames];

// After the first reading, and before the next look at the top.
Copy Reread(const Frame& frame) {
  std::atomic_thread_fence(std::memory_order_acquire);
  const Copy copy(frame);
  std::atomic_thread_fence(std::memory_order_acquire);
  return copy;
}

bool HasCalled(ThreadCalls& calls, const Copy& caller, const Copy& frame) {
  const uintptr_t distance = caller.tagged_sp - frame.tagged_sp;
  return calls.HasSeen({frame.site, frame.call_site, frame.callee, caller.callee, distance});
}

}  // namespace

// The thread may be running, so its frames are copied and then compared. From the first that has
// changed, a frame is kept only if the thread has really made that call from the one below.
size_t ReadShadowStack(const Thread& thread, std::span<MachineFrame, kMostFrames> out) {
  auto* calls = thread.Get<ThreadCalls>();
  if (calls == nullptr) return 0;
  const Frame* top = calls->stack.top_for_other_thread();
  size_t count = 0;
  for (; count < kMostFrames && !(top - count)->is_sentinel(); ++count)
    copies[count] = Copy(*(top - count));

  size_t depth = 0;
  bool changed = false;
  for (size_t at = count; at-- > 0;) {
    const Copy& frame = copies[at];
    changed |= frame != Reread(*(top - at)) || calls->stack.top() != top;
    if (depth > 0) {
      const Copy& caller = copies[at + 1];
      if (changed && !HasCalled(*calls, caller, frame)) break;
      // The address of an inlined frame names its host too.
      if ((caller.tagged_sp & ~Frame::kRootTag) == frame.tagged_sp) {
        --depth;
      } else {
        out[depth - 1].returns_to = frame.call_site;
      }
    }
    out[depth++] = {frame.tagged_sp & ~Frame::kRootTag, frame.site, 0};
  }
  std::reverse(out.data(), out.data() + depth);
  return depth;
}

}  // namespace tally
