// Signal actions, masks and stacks: the program sees only what it set itself.
#include <csignal>

#include "lib/base/next_symbol.h"
#include "lib/profiler/session.h"
#include "lib/profiler/signal_actions.h"
#include "lib/profiler/signal_mask.h"
#include "lib/profiler/wrapper.h"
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
  const Settings& settings = Session::settings();
  if (settings.wall == WallTime::kBySignal) sigdelset(&wanted, settings.timer_signal);
  return next_wait.get()(&wanted, info, timeout);
}

// The signals for which siginterrupt has turned restarting off, which signal() must remember.
constinit std::atomic<SignalBits> interrupting = 0;

sighandler_t SetHandler(int signal, sighandler_t handler, int flags, bool masks_itself) {
  if (handler == SIG_ERR) {
    errno = EINVAL;
    return SIG_ERR;
  }
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  if (masks_itself) sigaddset(&action.sa_mask, signal);
  return signal_actions::Exchange(signal, &action, &action) == 0 ? action.sa_handler : SIG_ERR;
}

sighandler_t SetBsdHandler(int signal, sighandler_t handler) {
  return SetHandler(signal, handler, (interrupting & SignalBit(signal)) != 0 ? 0 : SA_RESTART,
                    true);
}

sighandler_t SetSystemVHandler(int signal, sighandler_t handler) {
  return SetHandler(signal, handler, SA_RESETHAND | SA_NODEFER, false);
}

}  // namespace

void PrepareSignalWrappers() { next_wait.get(); }

}  // namespace tally

using namespace tally;

TALLY_WRAPPER int sigaction(int signal, const struct sigaction* action,
                            struct sigaction* old_action) noexcept {
  return signal_actions::Exchange(signal, action, old_action);
}

TALLY_WRAPPER sighandler_t signal(int signal, sighandler_t handler) noexcept {
  return SetBsdHandler(signal, handler);
}

TALLY_WRAPPER sighandler_t bsd_signal(int signal, sighandler_t handler) noexcept {
  return SetBsdHandler(signal, handler);
}

TALLY_WRAPPER sighandler_t sysv_signal(int signal, sighandler_t handler) noexcept {
  return SetSystemVHandler(signal, handler);
}

// What signal() compiles to under -std=c99.
TALLY_WRAPPER sighandler_t __sysv_signal(int signal, sighandler_t handler) noexcept {
  return SetSystemVHandler(signal, handler);
}

TALLY_WRAPPER int sigignore(int signal) noexcept {
  return SetHandler(signal, SIG_IGN, 0, false) == SIG_ERR ? -1 : 0;
}

TALLY_WRAPPER sighandler_t sigset(int signal, sighandler_t handler) noexcept {
  sigset_t mask;
  sigemptyset(&mask);
  if (sigaddset(&mask, signal) != 0) return SIG_ERR;
  struct sigaction action;
  if (signal_actions::Exchange(signal, nullptr, &action) != 0) return SIG_ERR;
  if (handler != SIG_HOLD && SetHandler(signal, handler, 0, false) == SIG_ERR) return SIG_ERR;
  signal_mask::Change(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &mask, &mask);
  return sigismember(&mask, signal) == 1 ? SIG_HOLD : action.sa_handler;
}

TALLY_WRAPPER int siginterrupt(int signal, int interrupts) noexcept {
  struct sigaction action;
  if (signal_actions::Exchange(signal, nullptr, &action) != 0) return -1;
  if (interrupts != 0) {
    interrupting |= SignalBit(signal);
    action.sa_flags &= ~SA_RESTART;
  } else {
    interrupting &= ~SignalBit(signal);
    action.sa_flags |= SA_RESTART;
  }
  return signal_actions::Exchange(signal, &action, nullptr);
}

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
  if ((wanted.ss_flags & SS_DISABLE) == 0 && Thread::InOwnProcess() &&
      wanted.ss_size < SignalFrameBytes() + kRoomForCapture) {
    ExchangeKernelStack(&replaced, nullptr);
    SignalStack::Install(StateGuard());
    replaced = wanted;
  }
  return 0;
}
