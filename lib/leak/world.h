// Stops the other threads, and learns what their registers hold. Makes no call of malloc.
#pragma once

#include <sys/types.h>

#include <functional>
#include <span>
#include <string_view>

#include "lib/base/lock.h"
#include "lib/base/mapped_vector.h"
#include "lib/base/proc.h"

namespace tally::leak {

// Why something could not be done; empty if it was.
using Problem = std::string_view;

inline constexpr Problem kNoMemory = "there is no memory for the check";
inline constexpr Problem kNoProc = "/proc cannot be read";
inline constexpr Problem kUnknownLayout = "this C library's threads are of an unknown layout";

class World {
 public:
  struct Thread {
    pid_t tid;
    uintptr_t lowest;  // On the stack that it is using.
  };

  // Calls `work` while all other threads stand still, by ptrace if that is allowed and else by a
  // signal. It may run in another task that shares this one's memory, on 64 KiB of this stack.
  Problem Stop(const std::function<void()>& work, const SignalsBlocked&);

  pid_t pid() const { return pid_; }
  pid_t checking_tid() const { return checking_tid_; }

  // These leave out the checking thread.
  MappedVector<Thread> threads;
  MappedVector<uintptr_t> registers;

  // For the two ways of stopping.

  // For how long a thread is waited for.
  static constexpr int64_t kPatience = 5 * kNanosecondsPerSecond;

  void AddRegisters(std::span<const std::byte> bytes);

  // Appends the other threads that are not yet in `known`.
  Problem FindNewThreads(MappedVector<pid_t>& known) const;

  bool HasEnded(pid_t tid) const;
  std::string_view ReadTaskFile(pid_t tid, std::string_view name, std::span<char> buffer) const;

 private:
  // False if `work` was not begun.
  bool StopByTracing(const std::function<void()>& work, Problem& problem);
  Problem StopBySignal(const std::function<void()>& work);

  FixedText<64> TaskFolder() const;

  const pid_t pid_ = getpid();
  const pid_t checking_tid_ = gettid();
};

// Gives other threads a moment.
inline void Nap() { Sleep(100'000); }

}  // namespace tally::leak
