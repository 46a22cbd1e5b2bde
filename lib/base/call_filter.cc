#include "lib/base/call_filter.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "lib/base/lock.h"
#include "lib/base/memory_map.h"
#include "lib/base/proc.h"
#include "lib/base/tracing.h"

namespace tally {
namespace {

constexpr size_t kCalls = static_cast<size_t>(FilteredCall::kPtrace) + 1;

// Filters are only ever added. So a refusal stands, and so does a permission for as long as the
// thread has the number of filters that is noted here.
constinit std::atomic<bool> refused[kCalls] = {};
constinit std::atomic<int64_t> allowed_to_all[kCalls] = {};
constinit thread_local int64_t allowed_to_thread[kCalls] = {};

// Each is 0 if it is unknown, as the filters are before Linux 5.9.
struct Counts {
  int64_t filters = 0;
  int64_t threads = 0;
};

Counts ReadCounts() {
  Counts counts;
  const InputFile status("/proc/thread-self/status");
  char buffer[256];
  FixedText<32> line;
  for (std::string_view text; !(text = status.Read(buffer)).empty();) {
    for (const char letter : text) {
      if (letter != '\n') {
        line << letter;
        continue;
      }
      std::string_view value = line.view();
      const std::string_view name = TakeWord(value, '\t');
      if (name == "Threads:") counts.threads = ParseInteger(value).value_or(0);
      if (name == "Seccomp_filters:") counts.filters = ParseInteger(value).value_or(0);
      line.Shorten(0);
    }
  }
  return counts;
}

// With arguments that make it do nothing, but are otherwise the real ones: a filter can see them.
bool ReachesKernel(FilteredCall call) {
  switch (call) {
    case FilteredCall::kMincore:
      return syscall(SYS_mincore, 0L, 0L, nullptr) == 0;
    case FilteredCall::kPerfEventOpen:
      return syscall(SYS_perf_event_open, nullptr, getpid(), -1, -1, PERF_FLAG_FD_CLOEXEC) < 0 &&
             errno == EFAULT;
    case FilteredCall::kPtrace:
      return std::ranges::all_of(
          std::array{PTRACE_SEIZE, PTRACE_INTERRUPT, PTRACE_GETREGSET, PTRACE_DETACH},
          [](int request) { return !Trace(request, 0) && errno == ESRCH; });
  }
  return false;
}

// It ends the program at a clone that is neither a plain fork nor a thread.
bool IsUnderValgrind() {
  bool found = false;
  MemoryMap().ForEach([&](const MapEntry& entry) {
    found |= entry.name.ends_with("-linux") && entry.name.find("/valgrind/") != entry.name.npos;
  });
  return found;
}

// The child has its own memory: only so can it forbid a core dump, which before Linux 5.16 would
// kill all that share the memory. It shares the descriptors, so as to keep none open. Its end sends
// no signal, and no wait() of the program's sees it. Nothing, if the trial itself fails.
std::optional<bool> TryInChild(FilteredCall call) {
  if (IsUnderValgrind()) return false;
  const SignalsBlocked blocked;
  const auto child = static_cast<pid_t>(
      syscall(SYS_clone, CLONE_FILES | CLONE_UNTRACED, nullptr, nullptr, nullptr, nullptr));
  if (child < 0) return std::nullopt;
  if (child == 0) {
    const bool allowed = prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 && ReachesKernel(call);
    syscall(SYS_exit_group, allowed ? 0 : 1);
  }

  // A filter can hand the call to a supervisor, which may never answer.
  constexpr int64_t kPatience = 2 * kNanosecondsPerSecond;
  const int64_t deadline = Nanoseconds(CLOCK_MONOTONIC) + kPatience;
  int status = 0;
  for (errno = 0; !WaitForTask(child, &status, WNOHANG); Sleep(100'000)) {
    if (errno == ECHILD) return std::nullopt;
    if (Nanoseconds(CLOCK_MONOTONIC) > deadline) {
      kill(child, SIGKILL);
      WaitForTask(child, nullptr);
      return false;
    }
  }
  return status == 0;
}

}  // namespace

// EINVAL is from a kernel without seccomp; any other error is a filter's doing.
bool HasCallFilter() {
  const KeepErrno keep_errno;
  const long mode = syscall(SYS_prctl, PR_GET_SECCOMP, 0L, 0L, 0L, 0L);
  return mode > 0 || (mode < 0 && errno != EINVAL);
}

bool MayCall(FilteredCall call) {
  if (!HasCallFilter()) return true;
  const auto index = static_cast<size_t>(call);
  if (refused[index]) return false;

  const KeepErrno keep_errno;
  const Counts counts = ReadCounts();
  if (counts.filters == 0) {
    // No answer could be kept, and this one is asked for too often to be found anew.
    if (call == FilteredCall::kMincore) return false;
  } else if (counts.filters == allowed_to_all[index] ||
             counts.filters == allowed_to_thread[index]) {
    return true;
  }

  const std::optional<bool> allowed = TryInChild(call);
  if (!allowed) return false;
  if (*allowed) {
    allowed_to_thread[index] = counts.filters;
    if (counts.threads == 1) allowed_to_all[index] = counts.filters;
  } else {
    refused[index] = true;
  }
  return *allowed;
}

}  // namespace tally
