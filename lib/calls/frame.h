#pragma once

#include <cstdint>

namespace tally {

struct Durations;

// One call that has begun and not ended, as its enter hook saw it.
//
// Inlined calls have frames too. They share the stack pointer and `call_site` of their host, the
// function whose machine frame they run in.
struct Frame {
  // Added to `tagged_sp` of a segment's first frame, so that its exit takes the slow path.
  static constexpr uintptr_t kRootTag = 1;

  // The `tagged_sp` of the slot after a segment's last.
  static constexpr uintptr_t kEndOfSegment = 2;

  uintptr_t sp() const { return tagged_sp & ~kRootTag; }
  bool is_root() const { return (tagged_sp & kRootTag) != 0; }

  // Every segment begins with a frame that is no call.
  bool is_sentinel() const { return callee == 0; }

  // Whether this is the same place in the code as `other`. No place is entered twice within one
  // machine frame, so if both are in one, the earlier was left without its exit hook.
  bool Repeats(const Frame& other) const { return site == other.site && callee == other.callee; }

  uintptr_t tagged_sp;  // The stack pointer of the function that called the hook.
  uintptr_t callee;
  uintptr_t site;       // Where the hook returns to.
  uintptr_t call_site;  // Where the host returns to.

  // Set only for the details that are chosen.
  uint64_t path = 0;
  uint64_t began = 0;
  uint64_t overhead_before = 0;
  uint64_t elapsed_before = 0;
  Durations* durations = nullptr;
};

// Whether an exit hook with these arguments ends `top`, which is then no root.
[[gnu::always_inline]] inline bool IsEndOf(const Frame* top, uintptr_t callee, uintptr_t site,
                                           uintptr_t sp) {
  if (top->callee != callee) [[unlikely]] {
    return false;
  }
  if (top->tagged_sp != sp) [[unlikely]] {
    // Then the function must have jumped to the hook after giving up its machine frame.
    if (site != top->call_site || sp < top->tagged_sp || sp > top[-1].tagged_sp) [[unlikely]] {
      return false;
    }
  }
  return true;
}

}  // namespace tally
