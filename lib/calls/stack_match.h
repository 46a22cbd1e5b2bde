// Compares a shadow stack with the machine stack, to find which of its frames are still running.
#pragma once

#include "lib/calls/frame.h"
#include "lib/unwind/cursor.h"

namespace tally {

// The machine frames outside a hook, innermost first, up to the first signal frame.
class MachineFrames {
 public:
  enum class End {
    kNotYet,
    kOutermost,  // The whole of the thread's own stack was seen.
    kSignal,     // The outermost frame seen is a signal handler.
    kLost,       // The base of a fiber, or code without unwind data.
  };

  // `inside` is a cursor somewhere within the hook that `hook` describes.
  MachineFrames(Cursor inside, const Frame& hook);

  // Moves to the next frame; the first call, to the function that called the hook.
  bool Next();

  // The frame's addresses are sp() up to cfa().
  uintptr_t sp() const { return sp_; }
  uintptr_t cfa() const { return cursor_.sp(); }
  uintptr_t pc() const { return pc_; }
  uintptr_t return_address() const { return cursor_.pc(); }

  // How many frames lie between this one and the hook; -1 before the first.
  int depth() const { return depth_; }
  End end() const { return end_; }

 private:
  Cursor cursor_;
  uintptr_t sp_ = 0;
  uintptr_t pc_ = 0;
  int depth_ = -1;
  End end_ = End::kNotYet;
};

struct Match {
  Frame* frame = nullptr;  // The innermost shadow frame that is still running; null if none is.
  int depth = 0;           // Of the machine frame that it runs in.
  uintptr_t gap = 0;       // How far that machine frame has grown since.
  uintptr_t pc = 0;        // Where that machine frame will go on.
  uintptr_t sp = 0;
  Frame* host = nullptr;  // The first shadow frame in that machine frame.
};

// Looks at `top` and the frames below it. `entering` is the call that an enter hook is about to
// add, or null. Stops early, leaving `frames` before its end, once no shadow frame is left.
Match FindRunningFrame(MachineFrames& frames, Frame* top, const Frame* entering);

// For a stack that cannot be walked, as another thread's: `top`, or the frame below the outermost
// whose return address is gone from the machine stack, as after an exception under Clang.
const Frame* WithoutAbandoned(const Frame* top);

// Whether `frame`, which is no sentinel, may run in the machine frame of the one below it.
bool MayBeInlined(const Frame* frame);

// Whether the hook was called by the callee's own code, and not by a copy that was inlined.
// False for a compiler's clone of it, too.
bool IsOwnEntry(const Frame& entering);

}  // namespace tally
