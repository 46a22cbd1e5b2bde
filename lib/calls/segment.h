#pragma once

#include "lib/base/threads.h"
#include "lib/calls/frame.h"

namespace tally {

class ShadowStack;

// The shadow frames of one machine stack: a thread's own, a fiber's, or a signal handler's part.
// Everything but reading frames needs the state lock. Frames are never unmapped.
class Segment {
 public:
  // A segment for a fiber or a handler, whose first frame will be in the machine frame that ends at
  // `root_cfa`. Any segment that began there before is dead. Null if there is no memory.
  static Segment* Open(uintptr_t root_cfa, const StateGuard&);

  // The open segment whose first frame is in this machine frame, or null.
  static Segment* Find(uintptr_t cfa, uintptr_t return_address, const StateGuard&);

  static void DoubtFramesOfAll(const StateGuard&);

  // For a thread's own segment, which is never opened or closed.
  bool ResetAsHome(uintptr_t top_of_stack);

  // It must not be any thread's current segment.
  void Close(const StateGuard&);

  // Makes room above `top`, and may move the frames. False if there is no memory.
  bool MakeRoom(const StateGuard&);

  // Notes that the inlined frames up to `last` have not returned.
  void DoubtFrames(const Frame* last, const StateGuard&) const;

  Frame* sentinel() const { return frames_; }
  uintptr_t root_cfa() const { return root_cfa_; }

  Frame* top = nullptr;          // While it is a thread's current segment, that thread has it.
  ShadowStack* owner = nullptr;  // The stack that it was last current in; null once closed.
  Segment* previous = nullptr;   // What was current before it was opened.
  bool in_signal_handler = false;

 private:
  bool Reallocate(size_t capacity);
  void DropRepeats(const StateGuard&);

  Frame* frames_ = nullptr;
  size_t capacity_ = 0;
  uintptr_t root_cfa_ = 0;
  Segment* next_closed_ = nullptr;
};

}  // namespace tally
