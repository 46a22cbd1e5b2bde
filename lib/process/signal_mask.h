// Keeps some signals open behind the program's mask. Async-signal-safe.
//
// Servers block every signal in their workers. The sampling signal must reach those threads all
// the same, and a fault, which kills the process at once if it is blocked, must reach our handler.
// The program still sees the mask that it set.
#pragma once

#include <csignal>
#include <cstdint>

#include "lib/base/signals.h"

namespace tally::signal_mask {

// Until then, and in a library that does not wrap sigprocmask, nothing is kept open.
void Initialize(int sampling_signal);

// pthread_sigmask, as the program sees it.
int Change(int how, const sigset_t* set, sigset_t* old_set);

// The signals that the calling thread has blocked only as far as it can tell.
using Hidden = SignalBits;
Hidden HiddenSignals();

// For a thread that has begun with a mask that we did not set. It also counts `inherited` blocked.
void OpenBehindMask(Hidden inherited);

// Makes the kernel's mask the one that the program set, until OpenBehindMask. In the child of
// vfork it leaves the parent's records alone.
void RevealToKernel();

void SetInKernel(const sigset_t& mask);

// In a handler: if the program has this signal blocked, blocks it truly, makes it pending again,
// and returns true.
bool HoldBack(int signal, siginfo_t& info, ucontext_t& context);

// Whether the CPU raises this signal for a bad instruction.
bool IsFault(int signal);

}  // namespace tally::signal_mask
