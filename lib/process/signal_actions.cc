#include "lib/process/signal_actions.h"

#include <cstring>
#include <optional>

#include "lib/base/checkers.h"
#include "lib/base/endings.h"
#include "lib/base/fork.h"
#include "lib/base/lock.h"
#include "lib/base/next_symbol.h"
#include "lib/base/relaxed.h"
#include "lib/process/signal_mask.h"

extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*);

namespace tally::signal_actions {
namespace {

using Action = struct sigaction;

// The default action of every other ends the process, and can be replaced.
constexpr SignalBits kSparing = SignalBit(SIGKILL) | SignalBit(SIGSTOP) | SignalBit(SIGCHLD) |
                                SignalBit(SIGCONT) | SignalBit(SIGTSTP) | SignalBit(SIGTTIN) |
                                SignalBit(SIGTTOU) | SignalBit(SIGURG) | SignalBit(SIGWINCH) |
                                SignalBit(__SIGRTMIN) | SignalBit(__SIGRTMIN + 1);

constinit NextSymbol<int(int, const Action*, Action*)> next_action("sigaction", __sigaction);

constinit SignalSafeLock lock;
constinit std::atomic<int> sampling_signal = 0;
constinit Relaxed<bool (*)(const siginfo_t&, ucontext_t&)> take_sample;
constinit std::atomic<int> toggling_signal = 0;
constinit Relaxed<void (*)()> toggle;
constinit int guards = 0;
constinit Relaxed<void (*)(bool)> guard_elsewhere;
constinit std::atomic<SignalBits> guarded_defaults = 0;
constinit Action program_actions[NSIG] = {};  // Valid while the kernel holds our handler.
constinit Relaxed<void (*)(Handler, int, siginfo_t*, void*)> relay;
constinit Relaxed<Handler> relayed_handlers[NSIG];
constinit std::atomic<bool> has_alternate_stack_handler = false;

// Until we first stand in front of a signal, the program's calls go straight on, without the lock.
constinit std::atomic<bool> is_needed = false;
constinit std::atomic<int> calls_going_straight = 0;

void Handle(int signal, siginfo_t* info, void* context);

bool HasHandler(const Action& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

bool IsDeadly(int signal) {
  if ((kSparing & SignalBit(signal)) != 0) return false;
  if (signal == NSIG - 1 && valgrind::IsRunning()) return false;  // It keeps that one.
  // The first process of a container dies only of its own faults.
  return signal_mask::IsFault(signal) || getpid() != 1;
}

bool IsFronted(int signal, const Action& action) {
  // The child of vfork has its own actions, but our records are its parent's.
  if (!InOwnProcess()) return false;
  if (signal == sampling_signal) return true;
  if (signal == toggling_signal) return !HasHandler(action);
  if (guards == 0 || !IsDeadly(signal) || action.sa_handler == SIG_IGN) return false;
  return !HasHandler(action) || signal == SIGABRT || (action.sa_flags & SA_RESETHAND) != 0;
}

// A handler that takes one argument ignores the others.
void Relay(int signal, siginfo_t* info, void* context) {
  relay(relayed_handlers[signal], signal, info, context);
}

bool IsOurs(sighandler_t handler, Handler ours = Handle) {
  return reinterpret_cast<uintptr_t>(handler) == reinterpret_cast<uintptr_t>(ours);
}

bool IsRelayed(const Action& action) {
  return relay != nullptr && HasHandler(action) && !IsOurs(action.sa_handler, Relay) &&
         InOwnProcess();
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
  if (IsOurs(action.sa_handler, Relay)) action.sa_sigaction = relayed_handlers[signal];
  return 0;
}

int Set(int signal, const Action& action) {
  const bool fronted = IsFronted(signal, action);
  if (InOwnProcess()) {
    const SignalBits bit = SignalBit(signal);
    guarded_defaults = (guarded_defaults & ~bit) | (fronted && !HasHandler(action) ? bit : 0);
  }
  if (!fronted && IsRelayed(action)) {
    relayed_handlers[signal] = action.sa_sigaction;
    Action relayed = action;
    relayed.sa_sigaction = Relay;
    return Install(signal, relayed, true);
  }
  if (!fronted) return Install(signal, action, HasHandler(action));
  program_actions[signal] = action;
  Action ours = {};
  ours.sa_sigaction = Handle;
  // sigfillset would leave out the signal that cancels a thread, which could then die in our lock.
  std::memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
  // A handler of the program's runs on the stack that it has asked for.
  constexpr int kDelivery = SA_ONSTACK | SA_RESTART;
  ours.sa_flags = SA_SIGINFO | (HasHandler(action) ? action.sa_flags & kDelivery : kDelivery) |
                  (signal == sampling_signal ? SA_RESTART : 0);
  return Install(signal, ours, HasHandler(action));
}

// Puts our handler in front of the program's action, or takes it away, as is now needed.
void Refresh(int signal) {
  Action held;
  if (GetHeld(signal, held) != 0) return;
  const bool fronted = IsOurs(held.sa_handler);
  Action action = fronted ? program_actions[signal] : held;
  const bool lacks_relay = !fronted && IsRelayed(action);
  if (IsOurs(action.sa_handler, Relay)) action.sa_sigaction = relayed_handlers[signal];
  if (lacks_relay || fronted != IsFronted(signal, action)) Set(signal, action);
}

// The wait is bounded, since such a call may be the one that we have interrupted.
void EndGoingStraight() {
  if (is_needed.exchange(true)) return;
  for (int waits = 0; waits < 100 && calls_going_straight != 0; ++waits) Sleep(1'000'000);
}

void ChangeGuards(int change) {
  const bool was_guarding = guards != 0;
  guards += change;
  if (was_guarding == (guards != 0)) return;
  EndGoingStraight();
  for (int signal = 1; signal < NSIG; ++signal) {
    if ((kSparing & SignalBit(signal)) == 0) Refresh(signal);
  }
}

bool Claim(int signal, std::atomic<int>& purpose) {
  const SignalSafeLock::Guard guard(lock);
  EndGoingStraight();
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
  Announce(Ending::kSignal);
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
  if (relay != nullptr) {
    relay(action.sa_sigaction, signal, info, &context);
  } else if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, &context);
  } else {
    action.sa_handler(signal);
  }
}

void Handle(int signal, siginfo_t* info, void* untyped_context) {
  auto& context = *static_cast<ucontext_t*>(untyped_context);
  if (signal == sampling_signal && take_sample(*info, context)) return;
  Action action;
  {
    const KeepErrno keep_errno;
    const SignalsBlocked blocked{SignalsBlocked::ByKernel()};
    if (signal_mask::HoldBack(signal, *info, context)) return;
    const std::optional<Action> taken = TakeAction(signal);
    if (!taken) return;
    action = *taken;
    if (!HasHandler(action) && signal == toggling_signal) return toggle();
    if (action.sa_handler == SIG_DFL) return Die(signal, *info, context);
    if (action.sa_handler == SIG_IGN) return;
  }
  RunProgramHandler(action, signal, info, context);
  // If this was abort, it now resets the action without us, and raises the signal again.
  if (signal == SIGABRT) Announce(Ending::kLikelySignal);
}

}  // namespace

void Initialize() { next_action.get(); }

bool ClaimForSampling(int signal, bool (*function)(const siginfo_t&, ucontext_t&)) {
  take_sample = function;
  return signal != toggling_signal && Claim(signal, sampling_signal);
}

bool ClaimForToggling(int signal, void (*function)()) {
  toggle = function;
  return Claim(signal, toggling_signal);
}

bool HasLostSamplingSignal() {
  const SignalSafeLock::Guard guard(lock);
  Action held;
  return sampling_signal != 0 && GetHeld(sampling_signal, held) == 0 && !IsOurs(held.sa_handler);
}

void GuardAgainstDeath(bool guard_now) {
  {
    const SignalSafeLock::Guard guard(lock);
    if (guard_elsewhere == nullptr) return ChangeGuards(guard_now ? 1 : -1);
  }
  guard_elsewhere(guard_now);  // Without the lock, since its sigaction may come through ours.
}

bool LeaveGuardingTo(void (*other)(bool)) {
  int held = 0;
  {
    const SignalSafeLock::Guard guard(lock);
    if (other == GuardAgainstDeath || guard_elsewhere != nullptr) return false;
    held = guards;
    ChangeGuards(-held);
    guard_elsewhere = other;
  }
  for (int each = 0; each < held; ++each) other(true);
  return true;
}

void RunHandlersThrough(void (*function)(Handler, int, siginfo_t*, void*)) {
  if (HasThreadSanitizer()) return;  // It puts handlers off until a call, where no relay is needed.
  const SignalSafeLock::Guard guard(lock);
  EndGoingStraight();
  relay = function;
  for (int signal = 1; signal < NSIG; ++signal) Refresh(signal);
}

bool HasAlternateStackHandler() { return has_alternate_stack_handler; }

int Exchange(int signal, const Action* action, Action* old_action) {
  // Copied before signals are blocked, so that a bad pointer faults as it would in glibc.
  const Action wanted = action != nullptr ? *action : Action();
  if (HasHandler(wanted) && (wanted.sa_flags & SA_ONSTACK) != 0) has_alternate_stack_handler = true;
  auto* const next = next_action.get();
  if (!is_needed) {
    ++calls_going_straight;
    const bool goes_straight = !is_needed;
    const int result = goes_straight ? next(signal, action, old_action) : 0;
    --calls_going_straight;
    if (goes_straight) return result;
  }
  Action old;
  {
    const SignalSafeLock::Guard guard(lock);
    if (Get(signal, old) != 0 || (action != nullptr && Set(signal, wanted) != 0)) return -1;
  }
  if (old_action != nullptr) *old_action = old;
  return 0;
}

bool IsGuardedDefault(int signal) { return (guarded_defaults & SignalBit(signal)) != 0; }

void BeforeExec() {
  if (!is_needed) return;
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
