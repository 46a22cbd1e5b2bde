// The threads that the CPU profiler keeps state for. Async-signal-safe.
#pragma once

#include <sys/types.h>

#include "lib/base/arena.h"
#include "lib/base/lock.h"
#include "lib/base/proc.h"

namespace tally {

// Holds the one lock on the list of threads, their parts, and the tables of samples and calls.
class StateGuard : public SignalSafeLock::Guard {
 public:
  StateGuard();
};

class Thread;

// What one mechanism keeps for one thread. It is never freed: once the thread has ended, it serves
// a new one, so memory grows with the most threads alive at once.
class ThreadPart {
 public:
  enum Slot { kCalls, kFastCounts, kTimers, kSignalStack, kWallClock, kSlots };

  // On the thread itself, which may still run the program's destructors afterwards.
  virtual void OnEnding(const StateGuard&) {}

  // On another thread, when this one is gone.
  virtual void OnEnded(Thread&, const StateGuard&) {}

 protected:
  ~ThreadPart() = default;
};

class Thread {
 public:
  // Lets threads tell us that they are ending. Without it, ended threads are found later.
  static void WatchEndings();

  // The calling thread, or null if it has not attached yet.
  static Thread* Current() { return current_; }

  // The calling thread, or null if there is no memory.
  static Thread* Attach(const StateGuard&);

  // Any thread of this process, or null if there is no memory.
  static Thread* Find(pid_t tid, const StateGuard&);

  // Visits every thread that is running, or has ended without having been noticed.
  template <typename Visitor>
  static void ForEach(const StateGuard&, Visitor visit) {
    for (Thread* thread = all_; thread != nullptr; thread = thread->next_) {
      if (!thread->free_) visit(*thread);
    }
  }

  // In the child of a fork: forgets every thread but the calling one.
  static void KeepOnlyCaller(const StateGuard&);

  // False in the child of vfork, which shares this memory, or of a raw fork system call.
  static bool InOwnProcess();

  pid_t tid() const { return tid_; }
  bool ending() const { return ending_; }
  bool IsRunning() const { return !ending_ && (attached_ ? tid_ >= 0 : !HasEnded()); }

  // Equal names are one pointer, which stays valid. Asks the kernel, unless the thread has ended.
  const char* ReadName(const StateGuard&);
  const char* name() const { return name_; }

  // `Part` derives from ThreadPart and names its kSlot.
  template <typename Part>
  Part* Get() const {
    return static_cast<Part*>(parts_[Part::kSlot]);
  }
  template <typename Part>
  Part* GetOrMake(const StateGuard&) {
    if (parts_[Part::kSlot] == nullptr) parts_[Part::kSlot] = NewForever<Part>();
    return Get<Part>();
  }

  bool unsampled = false;  // It is the profiler's own.

 private:
  static Thread* Claim(pid_t tid, const StateGuard&);
  static void RecycleSome(const StateGuard&);
  static void NoteEnding(void*);
  bool HasEnded() const;
  void Recycle(const StateGuard&);

  static constinit thread_local Thread* current_;
  static constinit Thread* all_;

  pid_t tid_ = 0;  // 0 if unknown: it attached in the child of vfork.
  bool free_ = false;
  bool attached_ = false;
  bool ending_ = false;
  const char* name_ = "";
  ThreadPart* parts_[ThreadPart::kSlots] = {};
  Thread* next_ = nullptr;
  Thread* next_in_state_ = nullptr;  // Among the ending threads, or among the free ones.
};

}  // namespace tally
