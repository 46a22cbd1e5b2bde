// The kernel's signal calls, behind the back of glibc and of our own wrappers. Async-signal-safe.
#pragma once

#include <csignal>
#include <cstdint>

#include "lib/base/system.h"

namespace tally {

// The kernel's form of a set.
using SignalBits = uint64_t;
inline constexpr SignalBits kAllSignals = ~SignalBits{0};
constexpr SignalBits SignalBit(int signal) { return SignalBits{1} << ((signal - 1) & 63); }

// As pthread_sigmask. Returns the mask that there was.
inline SignalBits ChangeKernelMask(int how, SignalBits bits) {
  SignalBits old = 0;
  syscall(SYS_rt_sigprocmask, how, &bits, &old, sizeof old);
  return old;
}

inline SignalBits KernelMask() { return ChangeKernelMask(SIG_BLOCK, 0); }

// Each sends the signal that `info` describes.
inline bool QueueForThread(pid_t pid, pid_t tid, const siginfo_t& info) {
  return syscall(SYS_rt_tgsigqueueinfo, pid, tid, info.si_signo, &info) == 0;
}

inline bool QueueForProcess(pid_t pid, const siginfo_t& info) {
  return syscall(SYS_rt_sigqueueinfo, pid, info.si_signo, &info) == 0;
}

inline void DiscardPending(int signal) {
  const KeepErrno keep_errno;
  const SignalBits set = SignalBit(signal);
  const timespec no_wait = {};
  syscall(SYS_rt_sigtimedwait, &set, nullptr, &no_wait, sizeof set);
}

// As sigaltstack.
inline bool ExchangeKernelStack(const stack_t* stack, stack_t* old_stack) {
  return syscall(SYS_sigaltstack, stack, old_stack) == 0;
}

struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  unsigned long flags;
  void* restorer;
  SignalBits mask;
};

// As sigaction, but for the signals that glibc keeps to itself too.
inline bool ExchangeKernelAction(int signal, const KernelAction* action, KernelAction* old_action) {
  return syscall(SYS_rt_sigaction, signal, action, old_action, sizeof(SignalBits)) == 0;
}

}  // namespace tally
