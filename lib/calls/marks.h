// What the markers and entries in a plugin's code say about an address. Async-signal-safe and
// thread-safe.
#pragma once

#include <atomic>

#include "lib/base/cpu_marks.h"
#include "lib/calls/unit_table.h"
#include "lib/unwind/frame_rule.h"

namespace tally::plugin {

struct Marker {
  const UnitTable::Site* site = nullptr;
  abi::Gate* gate = nullptr;
};

// What a return address leads back into.
struct ReturnPoint {
  uintptr_t address;
  const FrameRule* rule;
  Marker marker;     // Empty for code that no plugin has touched, and for transparent sites.
  uintptr_t called;  // With a marker, the target if the instruction holds it.
  bool is_unloadable;

  // A function that was called from here has left by a tail call of code that no plugin has built.
  // So there may be a caller between this point and the frames further in.
  mutable std::atomic<bool> may_hide_caller;

  // Where an entry goes on is taken as such a point too, once it has been a callback's.
  mutable std::atomic<const UnitTable::Entry*> entry;
};

// The points that were last found, until a library is unloaded. The era changes then, and whenever
// a point has come to hide a caller.
inline constinit const ReturnPoint* recent_points[1 << 12] = {};
inline constinit std::atomic<uint64_t> points_era = 0;

[[gnu::always_inline]] inline const ReturnPoint*& RecentPoint(uintptr_t address) {
  return recent_points[(address ^ address >> 12) % std::size(recent_points)];
}
void ForgetRecentPoints();

// Null outside the modules' code, or if there is no memory. No lock once it has been found.
const ReturnPoint* FindReturnPoint(uintptr_t address);

// Empty if there is none at `code`.
Marker ReadMarker(uintptr_t code);

// The entry with which a function begins, behind any thunk or PLT stub; null if it has none.
const cpu::EntryData* EntryOfFunction(uintptr_t function);

// Whether the linker has inlined this entry's function here.
bool IsInlined(const cpu::EntryData& entry);

// The function that a call of `function` leads to at once: itself, unless it is a thunk or a stub.
uintptr_t BehindJumps(uintptr_t function);

}  // namespace tally::plugin
