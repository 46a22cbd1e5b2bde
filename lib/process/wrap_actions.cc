// Signal actions: the program sees only what it set itself.
#include <atomic>
#include <csignal>

#include "lib/base/signals.h"
#include "lib/process/signal_actions.h"
#include "lib/process/wrapper.h"

namespace tally {
namespace {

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

void PrepareActionWrappers() { signal_actions::Initialize(); }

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
  sigset_t mask, old_mask;
  sigemptyset(&mask);
  if (sigaddset(&mask, signal) != 0) return SIG_ERR;
  struct sigaction action;
  if (signal_actions::Exchange(signal, nullptr, &action) != 0) return SIG_ERR;
  if (handler != SIG_HOLD && SetHandler(signal, handler, 0, false) == SIG_ERR) return SIG_ERR;
  pthread_sigmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &mask, &old_mask);
  return sigismember(&old_mask, signal) == 1 ? SIG_HOLD : action.sa_handler;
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
