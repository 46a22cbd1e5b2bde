#pragma once

#include <atomic>

#include "lib/base/lock.h"
#include "lib/base/relaxed.h"
#include "lib/calls/frame.h"

namespace tally {

// The one word of a thread that its hooks move.
struct ThreadTop {
  // Stands for no segment. Every fast path fails on it.
  static constexpr Frame* Nowhere() { return nowhere_ + 1; }

  std::atomic<Frame*> frame = Nowhere();
  uint16_t thread_number = 0;

 private:
  static inline constinit Frame nowhere_[3] = {{}, {}, {Frame::kEndOfSegment, 0, 0, 0}};
};

// The shadow frames of one machine stack: a thread's own, a fiber's, or a signal handler's part.
// Frames are never unmapped, so any thread may read them. Async-signal-safe.
//
// A segment is either held by a thread, whose ThreadTop then is its top, or parked with a top of
// its own. One word says which, so neither takes a lock. A thread that switches stacks tells us
// nothing, and goes on holding what it no longer runs: whoever resumes that fiber takes it away.
class Segment {
 public:
  enum class Kind { kThread, kFiber, kHandler };
  enum class Claim {
    kRunning,    // The calling thread is running this stack.
    kIfLeftByUs  // It may not be, and takes it only if it was the last to hold it.
  };

  // Null for ThreadTop::Nowhere. It takes a step for each frame below `top`.
  static Segment* Of(const Frame* top);

  // For a fiber or a handler. Null if there is no memory.
  static Segment* FromPool();

  // Makes it empty and parked. Its first frame will be in the machine frame that ends at
  // `root_cfa`. False if there is no memory.
  bool Open(Kind kind, uintptr_t root_cfa, const ThreadTop& thread);

  // No thread may have its top in it. Returns whether it had been open.
  bool Close();
  void ReturnToPool();

  // Lets Find see it. Any other that began at the same place is dead, and is closed.
  void List();
  bool needs_listing() const { return kind_ != Kind::kThread && listed_at_ == 0; }

  // The listed segment whose first frame is in this machine frame, or null.
  static Segment* Find(uintptr_t cfa, uintptr_t return_address, const SignalSafeLock::Guard&);
  static SignalSafeLock& ListLock();

  static void NoteOpenFramesOfAll();

  // Each is a single step to any other thread, and to the caller's own signal handlers.
  void Park(const ThreadTop& holder, Frame* top);
  bool Take(ThreadTop& taker, Claim claim);
  bool IsHeldBy(const ThreadTop& thread) const;

  // Null if it is closed. Unless the caller runs this stack, the answer may be out of date.
  Frame* Top() const;

  // For the thread that runs it: makes room above `top`, which it may move. False if there is none.
  bool MakeRoom(Frame*& top, const SignalsBlocked&);

  bool Contains(const Frame* frame) const {
    return reinterpret_cast<uintptr_t>(frame) - reinterpret_cast<uintptr_t>(sentinel()) <
           capacity_ * sizeof(Frame);
  }
  Frame* sentinel() const { return frames_; }
  uintptr_t root_cfa() const { return root_cfa_; }
  Kind kind() const { return kind_; }

  // What its thread was in when it was opened: see ShadowStack.
  Segment* previous = nullptr;
  Frame* top_during_switch = nullptr;

 private:
  // A holder or a parked top, with the number of the last thread to hold it. Zero when closed.
  class Place {
   public:
    constexpr Place() = default;
    static Place Held(const ThreadTop& holder);
    static Place Parked(const Frame* top, uint16_t thread_number);
    bool operator==(const Place&) const = default;

    ThreadTop* holder() const;
    Frame* parked_top() const;
    uint16_t thread_number() const { return bits_ >> kAddressBits; }

   private:
    static constexpr int kAddressBits = 48;  // mmap gives higher addresses only on request.
    static constexpr uint64_t kHeld = 1;

    uintptr_t address() const { return bits_ & ((uint64_t{1} << kAddressBits) - 1) & ~kHeld; }

    uint64_t bits_ = 0;
  };

  Place Observe(Frame*& top) const;
  Place ParkWhereverHeld();
  bool Reallocate(size_t capacity, Frame*& top);
  void DropRepeats(Frame*& top);

  std::atomic<Place> place_ = Place();
  Relaxed<Frame*> frames_;
  Relaxed<size_t> capacity_;
  Kind kind_ = Kind::kThread;
  uintptr_t root_cfa_ = 0;
  std::atomic<uintptr_t> listed_at_ = 0;
  Segment* next_in_pool_ = nullptr;
  Segment* next_of_all_ = nullptr;
};

}  // namespace tally
