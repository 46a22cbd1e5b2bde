// Signal masks and stacks: the program sees only what it set itself.
#include <csignal>

#include "lib/base/fork.h"
#include "lib/base/next_symbol.h"
#include "lib/process/signal_mask.h"
#include "lib/profiler/lifecycle.h"
#include "lib/profiler/wrappers.h"
#include "lib/sampler/signal_stack.h"
#include "lib/unwind/stack_trace.h"

// Only in the static C library.
extern "C" [[gnu::weak]] int __sigtimedwait(const sigset_t*, siginfo_t*, const timespec*);

namespace tally {
namespace {

constinit NextSymbol<decltype(__sigtimedwait)> next_wait("sigtimedwait", __sigtimedwait);

// Only wall-time signals come to a thread that waits, which must not take them for the program's.
int WaitForSignal(const sigset_t* set, siginfo_t* info, const timespec* timeout) {
  sigset_t wanted = *set;
  const Settings& settings = lifecycle::EnvironmentSettings();
  if (settings.wall == WallTime::kBySignal) sigdelset(&wanted, settings.timer_signal);
  return next_wait.get()(&wanted, info, timeout);
}

}  // namespace

void PrepareSignalWrappers() { next_wait.get(); }

}  // namespace tally

using namespace tally;

TALLY_WRAPPER int pthread_sigmask(int how, const sigset_t* set, sigset_t* old_set) noexcept {
  return signal_mask::Change(how, set, old_set);
}

TALLY_WRAPPER int sigprocmask(int how, const sigset_t* set, sigset_t* old_set) noexcept {
  const int error = signal_mask::Change(how, set, old_set);
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

TALLY_WRAPPER int sigtimedwait(const sigset_t* set, siginfo_t* info, const timespec* timeout) {
  return WaitForSignal(set, info, timeout);
}

TALLY_WRAPPER int sigwaitinfo(const sigset_t* set, siginfo_t* info) {
  return WaitForSignal(set, info, nullptr);
}

TALLY_WRAPPER int sigwait(const sigset_t* set, int* signal) {
  int result;
  while ((result = WaitForSignal(set, nullptr, nullptr)) < 0) {
    if (errno != EINTR) return errno;
  }
  *signal = result;
  return 0;
}

TALLY_WRAPPER int sigaltstack(const stack_t* stack, stack_t* old_stack) noexcept {
  static constinit thread_local stack_t replaced = {nullptr, SS_DISABLE, 0};
  const stack_t wanted = stack != nullptr ? *stack : stack_t();
  if (!ExchangeKernelStack(stack, old_stack)) return -1;
  if (old_stack != nullptr && SignalStack::IsOurs(*old_stack)) *old_stack = replaced;
  if (stack == nullptr) return 0;
  replaced = {nullptr, SS_DISABLE, 0};
  // Samples come on whichever alternate stack there is, so ours stands in for one that is too
  // small.
  if ((wanted.ss_flags & SS_DISABLE) == 0 && InOwnProcess() &&
      wanted.ss_size < SignalFrameBytes() + kRoomForCapture) {
    ExchangeKernelStack(&replaced, nullptr);
    SignalStack::Install();
    replaced = wanted;
  }
  return 0;
}
