// Stands in front of some signals without the program being able to tell. Async-signal-safe.
//
// The kernel holds our handler for a signal only while we need it, and then the action that the
// program set is kept here, shown to it by sigaction, and carried out by our handler.
#pragma once

#include <csignal>

namespace tally::signal_actions {

// Finds the C library's sigaction, which a signal handler could not. Call it at start-up.
void Initialize();

// Both last until exec. False if the program has a handler on that signal. Every signal is blocked
// while the function runs. `take_sample` returns false if the signal is the program's.
bool ClaimForSampling(int signal, bool (*take_sample)(const siginfo_t&, ucontext_t&));
bool ClaimForToggling(int signal, void (*toggle)());

// Whether the program has since replaced our handler, by going around our sigaction.
bool HasLostSamplingSignal();

// While more calls have said true than false, a signal that would kill the process is announced
// first: see lib/base/endings.h.
void GuardAgainstDeath(bool guard);

// If two of our libraries are loaded, only one may stand in front of signals. From now on this one
// asks `other` to guard in its place. False if that is its own function.
bool LeaveGuardingTo(void (*other)(bool));

// From now on the program's handlers are called by `relay`, with the mask and flags that they have.
using Handler = void (*)(int, siginfo_t*, void*);
void RunHandlersThrough(void (*relay)(Handler, int, siginfo_t*, void*));

// Whether the program has ever asked for a handler to run on the alternate stack.
bool HasAlternateStackHandler();

// sigaction, as the program sees it.
int Exchange(int signal, const struct sigaction* action, struct sigaction* old_action);

// Whether the signal would kill the process, and we would write the profile first.
bool IsGuardedDefault(int signal);

// exec resets a handled signal but keeps an ignored one, so the kernel must know of SIG_IGN.
void BeforeExec();
void AfterFailedExec();

}  // namespace tally::signal_actions
