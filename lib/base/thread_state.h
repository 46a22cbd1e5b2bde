// What a thread is doing, from its files under /proc, which do not wake it. Async-signal-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tally {

enum class ThreadState : uint8_t {
  kUnstated,
  kRunning,
  kWaitingForCore,
  kLock,
  kInputOutput,
  kSleep,
  kOther,
};

// The texts of the label `state`.
inline constexpr std::string_view kStateNames[] = {
    "", "running", "waiting for a core", "lock", "I/O", "sleep", "other"};
constexpr std::string_view NameOf(ThreadState state) {
  return kStateNames[static_cast<size_t>(state)];
}

inline constexpr std::string_view kUnknownWaitRow = "[waiting at an unknown place]";

// The file `syscall`.
struct BlockedCall {
  // Nothing if the thread is running, or waits for a core.
  static std::optional<BlockedCall> Parse(std::string_view text);

  // A condition variable's futex can look like a lock's, so the caller must rule that out.
  ThreadState State() const;
  bool MayBeConditionWait() const;

  int64_t number = -1;  // -1 outside a system call, as in a page fault.
  uintptr_t arguments[6] = {};
  uintptr_t sp = 0;
  uintptr_t pc = 0;
};

// The file `schedstat`. All are 0 if the kernel does not keep them.
struct ScheduleTimes {
  static ScheduleTimes Parse(std::string_view text);

  int64_t cpu_ns = 0;
  int64_t core_wait_ns = 0;  // A wait counts only once it is over.
  int64_t turns = 0;         // On a core.
};

}  // namespace tally
