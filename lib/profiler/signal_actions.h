// Stands in front of some signals without the program being able to tell. Async-signal-safe.
//
// The kernel holds our handler for a signal only while we need it, and then the action that the
// program set is kept here, shown to it by sigaction, and carried out by our handler.
#pragma once

#include <csignal>

namespace tally::signal_actions {

// What our handler does. Every signal is blocked while they run.
struct Callbacks {
  bool (*take_sample)(const siginfo_t&, ucontext_t&);  // False if the signal is the program's.
  void (*toggle)();
  void (*before_death)();
  void (*before_likely_death)();
};

void Initialize(const Callbacks& callbacks);

// Both last until exec. False if the program has a handler on that signal.
bool ClaimForSampling(int signal);
bool ClaimForToggling(int signal);

// Whether the program has since replaced our handler, by going around our sigaction.
bool HasLostSamplingSignal();

// Whether to catch the signals that would kill the process.
void GuardAgainstDeath(bool guard);

// sigaction, as the program sees it.
int Exchange(int signal, const struct sigaction* action, struct sigaction* old_action);

// Whether the signal would kill the process, and we would write the profile first.
bool IsGuardedDefault(int signal);

// exec resets a handled signal but keeps an ignored one, so the kernel must know of SIG_IGN.
void BeforeExec();
void AfterFailedExec();

}  // namespace tally::signal_actions
