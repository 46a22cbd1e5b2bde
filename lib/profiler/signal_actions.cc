#include "lib/profiler/signal_actions.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "lib/base/checkers.h"
#include "lib/base/next_symbol.h"
#include "lib/base/threads.h"
#include "lib/profiler/signal_mask.h"

extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*);

namespace tally::signal_actions {
namespace {

using Action = struct sigaction;

// Every signal whose default action ends the process, but for the real-time ones.
constexpr int kDeadlySignals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,    SIGTRAP, SIGABRT, SIGBUS,
                                  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2,   SIGPIPE, SIGALRM, SIGTERM,
                                  SIGXCPU, SIGXFSZ, SIGSYS,  SIGVTALRM, SIGPROF};

constinit NextSymbol<int(int, const Action*, Action*)> next_action("sigaction", __sigaction);

constinit SignalSafeLock lock;
constinit Callbacks callbacks = {};
constinit std::atomic<int> sampling_signal = 0;
constinit std::atomic<int> toggling_signal = 0;
constinit std::atomic<bool> guarding = false;
constinit std::atomic<SignalBits> guarded_defaults = 0;
constinit Action program_actions[NSIG] = {};  // Valid while the kernel holds our handler.

void Handle(int signal, siginfo_t* info, void* context);

bool HasHandler(const Action& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

bool IsDeadly(int signal) {
  // The first process of a container dies only of its own faults.
  if (getpid() == 1 && !signal_mask::IsFault(signal)) return false;
  return std::find(std::begin(kDeadlySignals), std::end(kDeadlySignals), signal) !=
         std::end(kDeadlySignals);
}

bool IsFronted(int signal, const Action& action) {
  // The child of vfork has its own actions, but our records are its parent's.
  if (!Thread::InOwnProcess()) return false;
  if (signal == sampling_signal) return true;
  if (signal == toggling_signal) return !HasHandler(action);
  if (!guarding || !IsDeadly(signal) || action.sa_handler == SIG_IGN) return false;
  return !HasHandler(action) || signal == SIGABRT || (action.sa_flags & SA_RESETHAND) != 0;
}

bool IsOurs(sighandler_t handler) {
  return reinterpret_cast<uintptr_t>(handler) == reinterpret_cast<uintptr_t>(Handle);
}

// ThreadSanitizer may be the next. It puts a handler off until the program next calls it, which the
// program's handlers need, but which would delay a sample or a death. It answers from its own
// table, which knows only of what has come through it.
int ExchangeBare(int signal, const Action* action, Action* old_action) {
  return (HasThreadSanitizer() ? __sigaction : next_action.get())(signal, action, old_action);
}

int Install(int signal, const Action& action, bool runs_program) {
  return (runs_program ? next_action.get() : ExchangeBare)(signal, &action, nullptr);
}

// The action that a delivery leads to.
int GetHeld(int signal, Action& held) {
  if (ExchangeBare(signal, nullptr, &held) != 0) return -1;
  if (!HasThreadSanitizer() || !HasHandler(held) || IsOurs(held.sa_handler)) return 0;
  Action deferred;
  if (next_action.get()(signal, nullptr, &deferred) == 0 && HasHandler(deferred)) held = deferred;
  return 0;
}

int Get(int signal, Action& action) {
  if (GetHeld(signal, action) != 0) return -1;
  if (IsOurs(action.sa_handler)) action = program_actions[signal];
  return 0;
}

int Set(int signal, const Action& action) {
  const bool fronted = IsFronted(signal, action);
  if (Thread::InOwnProcess()) {
    const SignalBits bit = SignalBit(signal);
    guarded_defaults = (guarded_defaults & ~bit) | (fronted && !HasHandler(action) ? bit : 0);
  }
  if (!fronted) return Install(signal, action, HasHandler(action));
  program_actions[signal] = action;
  Action ours = {};
  ours.sa_sigaction = Handle;
  // sigfillset would leave out the signal that cancels a thread, which could then die in our lock.
  std::memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
  constexpr int kDelivery = SA_ONSTACK | SA_RESTART;
  const bool as_program = HasHandler(action) && signal != sampling_signal;
  ours.sa_flags = SA_SIGINFO | (as_program ? action.sa_flags & kDelivery : kDelivery);
  return Install(signal, ours, HasHandler(action));
}

// Puts our handler in front of the program's action, or takes it away, as is now needed.
void Refresh(int signal) {
  Action held;
  if (GetHeld(signal, held) != 0) return;
  const bool fronted = IsOurs(held.sa_handler);
  const Action action = fronted ? program_actions[signal] : held;
  if (fronted != IsFronted(signal, action)) Set(signal, action);
}

bool Claim(int signal, std::atomic<int>& purpose) {
  const SignalSafeLock::Guard guard(lock);
  Action action;
  if (purpose != signal && (Get(signal, action) != 0 || HasHandler(action))) return false;
  purpose = signal;
  Refresh(signal);
  return true;
}

// The action to carry out for one delivery. Nothing if a handler of the program's has called ours,
// which it can have found only by going around our sigaction.
std::optional<Action> TakeAction(int signal) {
  const SignalSafeLock::Guard guard(lock);
  Action held;
  GetHeld(signal, held);
  if (HasHandler(held) && !IsOurs(held.sa_handler)) return {};
  const Action action = program_actions[signal];
  if (HasHandler(action) && (action.sa_flags & SA_RESETHAND) != 0) {
    Action reset = action;
    reset.sa_handler = SIG_DFL;
    Set(signal, reset);
  }
  return action;
}

// The signal comes again once the handler has returned, so a core file shows where it struck.
void Die(int signal, siginfo_t& info, ucontext_t& context) {
  callbacks.before_death();
  Action default_action = {};
  ExchangeBare(signal, &default_action, nullptr);
  if (!QueueForThread(getpid(), gettid(), info)) raise(signal);
  sigdelset(&context.uc_sigmask, signal);
}

void RunProgramHandler(const Action& action, int signal, siginfo_t* info, ucontext_t& context) {
  sigset_t mask = action.sa_mask;
  for (int other = 1; other < NSIG; ++other) {
    if (sigismember(&context.uc_sigmask, other) == 1) sigaddset(&mask, other);
  }
  if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, signal);
  signal_mask::SetInKernel(mask);
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, &context);
  } else {
    action.sa_handler(signal);
  }
}

void Handle(int signal, siginfo_t* info, void* untyped_context) {
  auto& context = *static_cast<ucontext_t*>(untyped_context);
  if (signal == sampling_signal && callbacks.take_sample(*info, context)) return;
  Action action;
  {
    const KeepErrno keep_errno;
    const SignalsBlocked blocked{SignalsBlocked::ByKernel()};
    if (signal_mask::HoldBack(signal, *info, context)) return;
    const std::optional<Action> taken = TakeAction(signal);
    if (!taken) return;
    action = *taken;
    if (!HasHandler(action) && signal == toggling_signal) return callbacks.toggle();
    if (action.sa_handler == SIG_DFL) return Die(signal, *info, context);
    if (action.sa_handler == SIG_IGN) return;
  }
  RunProgramHandler(action, signal, info, context);
  // If this was abort, it now resets the action without us, and raises the signal again.
  if (signal == SIGABRT) callbacks.before_likely_death();
}

}  // namespace

void Initialize(const Callbacks& new_callbacks) {
  next_action.get();
  callbacks = new_callbacks;
}

bool ClaimForSampling(int signal) {
  return signal != toggling_signal && Claim(signal, sampling_signal);
}

bool ClaimForToggling(int signal) { return Claim(signal, toggling_signal); }

bool HasLostSamplingSignal() {
  const SignalSafeLock::Guard guard(lock);
  Action held;
  return sampling_signal != 0 && GetHeld(sampling_signal, held) == 0 && !IsOurs(held.sa_handler);
}

void GuardAgainstDeath(bool guard_now) {
  const SignalSafeLock::Guard guard(lock);
  guarding = guard_now;
  for (const int signal : kDeadlySignals) Refresh(signal);
}

int Exchange(int signal, const Action* action, Action* old_action) {
  // Copied before signals are blocked, so that a bad pointer faults as it would in glibc.
  const Action wanted = action != nullptr ? *action : Action();
  Action old;
  next_action.get();
  {
    const SignalSafeLock::Guard guard(lock);
    if (Get(signal, old) != 0 || (action != nullptr && Set(signal, wanted) != 0)) return -1;
  }
  if (old_action != nullptr) *old_action = old;
  return 0;
}

bool IsGuardedDefault(int signal) { return (guarded_defaults & SignalBit(signal)) != 0; }

void BeforeExec() {
  const SignalSafeLock::Guard guard(lock);
  for (const int signal : {sampling_signal.load(), toggling_signal.load()}) {
    Action action;
    if (signal != 0 && Get(signal, action) == 0 && action.sa_handler == SIG_IGN) {
      ExchangeBare(signal, &action, nullptr);
    }
  }
}

void AfterFailedExec() {
  const SignalSafeLock::Guard guard(lock);
  for (const int signal : {sampling_signal.load(), toggling_signal.load()}) {
    if (signal != 0) Refresh(signal);
  }
}

}  // namespace tally::signal_actions
