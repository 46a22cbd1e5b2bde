// The one owner of the list of threads, and of what each mechanism keeps for one.
// Async-signal-safe.
#pragma once

#include <sys/types.h>

#include "lib/base/arena.h"
#include "lib/base/lock.h"
#include "lib/base/proc.h"
#include "lib/base/relaxed.h"

namespace tally {

// Holds the lock under which threads join and leave the list. Every new thread needs it, so no work
// that grows with a profile's size may be done under it for that profile's sake.
class ThreadListGuard : public SignalSafeLock::Guard {
 public:
  ThreadListGuard();
};

class Thread;

// What one mechanism keeps for one thread. It is never freed: once the thread has ended, it serves
// a new one, so memory grows with the most threads alive at once.
class ThreadPart {
 public:
  // On the thread itself, which may still run the program's destructors afterwards.
  virtual void OnEnding(const ThreadListGuard&) {}

  // On another thread, when this one is gone. Never during a visit of ForEachUnlocked.
  virtual void OnEnded(Thread&, const ThreadListGuard&) {}

 protected:
  ~ThreadPart() = default;
};

class Thread {
 public:
  // Lets threads tell us that they are ending, and makes the child of a fork forget all but its
  // own. Call it at start-up.
  static void Initialize();

  // The calling thread, or null if it has not attached yet.
  static Thread* Current() { return current_; }

  // The calling thread, or null if there is no memory.
  static Thread* Attach(const ThreadListGuard&);

  // Any thread of this process, or null if there is no memory.
  static Thread* Find(pid_t tid, const ThreadListGuard&);

  // Calls `visit(part)` for every such part, also those that wait for a new thread. Needs no lock.
  template <typename Part, typename Visitor>
  static void ForEachPart(Visitor visit) {
    for (Thread* thread = all_; thread != nullptr; thread = thread->next_) {
      if (Part* part = thread->Get<Part>()) visit(*part);
    }
  }

  // Calls `visit(thread)`, during which that record goes to no other thread. It holds no lock, and
  // skips a record whose OnEnded is running: take the lock afterwards to see what that has done.
  template <typename Visitor>
  static void ForEachUnlocked(Visitor visit) {
    for (Thread* thread = all_; thread != nullptr; thread = thread->next_)
      thread->VisitUnlocked(visit);
  }

  // The same for one record, which by now may be another thread's.
  template <typename Visitor>
  void VisitUnlocked(Visitor&& visit) {
    if (!BeginVisit()) return;
    visit(*this);
    --visitors_;
  }

  pid_t tid() const { return tid_; }
  bool ending() const { return ending_; }
  bool IsRunning() const { return !free_ && !ending_ && (attached_ ? tid_ >= 0 : !HasEnded()); }

  // Equal names are one pointer, which stays valid. Asks the kernel, unless the thread has ended.
  const char* ReadName();
  const char* name() const { return name_; }

  // `Part` derives from ThreadPart.
  template <typename Part>
  Part* Get() const {
    return static_cast<Part*>(parts_[slot_of_<Part>].load(std::memory_order_acquire));
  }
  template <typename Part>
  Part* GetOrMake(const ThreadListGuard&) {
    if (slot_of_<Part> == kNoSlot) slot_of_<Part> = TakeSlot();
    if (Get<Part>() == nullptr) parts_[slot_of_<Part>] = NewForever<Part>();
    return Get<Part>();
  }

  Relaxed<bool> is_ours;  // The profiler has started it, and it is in no profile.

 private:
  static constexpr int kNoSlot = 0;  // Always empty.
  static constexpr int kSlots = 12;
  static constexpr int kChangingHands = -1;

  static int TakeSlot();
  static Thread* Claim(pid_t tid, const ThreadListGuard&);
  static void RecycleSome(const ThreadListGuard&);
  static void NoteEnding(void*);
  static void KeepOnlyCaller();
  bool BeginVisit();
  bool BeginChangingHands();
  bool HasEnded() const;
  bool RecycleIfEnded(const ThreadListGuard&);

  static constinit thread_local Thread* current_;
  static constinit std::atomic<Thread*> all_;
  template <typename Part>
  static inline constinit Relaxed<int> slot_of_ = kNoSlot;

  Relaxed<pid_t> tid_;  // 0 if unknown: it attached in the child of vfork.
  Relaxed<bool> free_;
  Relaxed<bool> attached_;
  Relaxed<bool> ending_;
  std::atomic<int> visitors_ = 0;  // Or kChangingHands.
  std::atomic<const char*> name_ = "";
  std::atomic<ThreadPart*> parts_[kSlots] = {};
  Thread* next_ = nullptr;
  Thread* next_in_state_ = nullptr;  // Among the ending threads, or among the free ones.
};

}  // namespace tally
