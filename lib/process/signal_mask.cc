#include "lib/process/signal_mask.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <iterator>

#include "lib/base/fork.h"
#include "lib/process/signal_actions.h"

namespace tally::signal_mask {
namespace {

constexpr int kFaults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

// glibc never lets a program block the signals behind cancellation and setuid.
constexpr SignalBits kUnblockable =
    SignalBit(SIGKILL) | SignalBit(SIGSTOP) | SignalBit(__SIGRTMIN) | SignalBit(__SIGRTMIN + 1);

struct ThreadMask {
  SignalBits hidden;
  SignalBits in_kernel;  // What the kernel held when `hidden` was set.
};

constinit std::atomic<int> sampling_signal = 0;
constinit thread_local ThreadMask thread_mask = {};

SignalBits ToBits(const sigset_t& set) {
  SignalBits bits;
  std::memcpy(&bits, &set, sizeof bits);
  return bits;
}

// siglongjmp, setcontext and the return from a handler restore a mask without telling us. If one
// has opened signals that were blocked with the hidden ones, it has opened those too.
SignalBits HiddenUnder(SignalBits in_kernel) {
  return (thread_mask.in_kernel & ~in_kernel) == 0 ? thread_mask.hidden : 0;
}

SignalBits ToKeepOpen(SignalBits blocked) {
  if (sampling_signal == 0) return 0;
  SignalBits open = SignalBit(sampling_signal);
  for (const int fault : kFaults) {
    if ((blocked & SignalBit(fault)) != 0 && signal_actions::IsGuardedDefault(fault))
      open |= SignalBit(fault);
  }
  return open & blocked;
}

// The record is written first: opening the mask may deliver a signal that HoldBack must judge.
void Apply(SignalBits blocked) {
  const bool own = InOwnProcess();
  const SignalBits hidden = own ? ToKeepOpen(blocked) : 0;
  const SignalBits in_kernel = blocked & ~hidden;
  if (own) thread_mask = {hidden, in_kernel};
  ChangeKernelMask(SIG_SETMASK, in_kernel);
}

SignalBits AsProgramSees() {
  const SignalBits in_kernel = KernelMask();
  return in_kernel | HiddenUnder(in_kernel);
}

}  // namespace

void Initialize(int signal) { sampling_signal = signal; }

int Change(int how, const sigset_t* set, sigset_t* old_set) {
  const SignalBits old = AsProgramSees();
  if (set != nullptr) {
    const SignalBits bits = ToBits(*set) & ~kUnblockable;
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return EINVAL;
    Apply(how == SIG_BLOCK ? old | bits : how == SIG_UNBLOCK ? old & ~bits : bits);
  }
  if (old_set != nullptr) std::memcpy(old_set, &old, sizeof old);
  return 0;
}

Hidden HiddenSignals() { return thread_mask.hidden != 0 ? HiddenUnder(KernelMask()) : 0; }

void OpenBehindMask(Hidden inherited) {
  if (const SignalBits blocked = AsProgramSees() | inherited; blocked != 0) Apply(blocked);
}

void RevealToKernel() {
  const SignalBits hidden = HiddenSignals();
  if (hidden != 0) ChangeKernelMask(SIG_BLOCK, hidden);
}

void SetInKernel(const sigset_t& mask) {
  const SignalBits bits = ToBits(mask) & ~kUnblockable;
  ChangeKernelMask(SIG_SETMASK, bits);
}

bool HoldBack(int signal, siginfo_t& info, ucontext_t& context) {
  const bool from_cpu = IsFault(signal) && info.si_code > 0;
  if (from_cpu || (HiddenUnder(ToBits(context.uc_sigmask)) & SignalBit(signal)) == 0) return false;
  sigaddset(&context.uc_sigmask, signal);
  if (info.si_code == SI_TKILL) {
    QueueForThread(getpid(), gettid(), info);
  } else if (!QueueForProcess(getpid(), info)) {
    kill(getpid(), signal);
  }
  return true;
}

bool IsFault(int signal) {
  return std::find(std::begin(kFaults), std::end(kFaults), signal) != std::end(kFaults);
}

}  // namespace tally::signal_mask
