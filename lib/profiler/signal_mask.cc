#include "lib/profiler/signal_mask.h"

#include <algorithm>
#include <cstring>

#include "lib/base/threads.h"
#include "lib/profiler/signal_actions.h"

namespace tally::signal_mask {
namespace {

// The kernel's form of a set: bit N - 1 for signal N.
using Bits = uint64_t;

constexpr Bits Bit(int signal) { return Bits{1} << (signal - 1); }

constexpr int kFaults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

// glibc never lets a program block the signals behind cancellation and setuid.
constexpr Bits kUnblockable = Bit(SIGKILL) | Bit(SIGSTOP) | Bit(__SIGRTMIN) | Bit(__SIGRTMIN + 1);

struct ThreadMask {
  Bits hidden;
  Bits in_kernel;  // What the kernel held when `hidden` was set.
};

constinit std::atomic<int> sampling_signal = SIGPROF;
constinit thread_local ThreadMask thread_mask = {};

Bits ToBits(const sigset_t& set) {
  Bits bits;
  std::memcpy(&bits, &set, sizeof bits);
  return bits;
}

Bits ChangeInKernel(int how, const Bits* bits) {
  Bits old = 0;
  syscall(SYS_rt_sigprocmask, how, bits, &old, sizeof old);
  return old;
}

// siglongjmp, setcontext and the return from a handler restore a mask without telling us. If one
// has opened signals that were blocked with the hidden ones, it has opened those too.
Bits HiddenUnder(Bits in_kernel) {
  return (thread_mask.in_kernel & ~in_kernel) == 0 ? thread_mask.hidden : 0;
}

Bits ToKeepOpen(Bits blocked) {
  Bits open = Bit(sampling_signal);
  for (const int fault : kFaults) {
    if ((blocked & Bit(fault)) != 0 && signal_actions::IsGuardedDefault(fault)) open |= Bit(fault);
  }
  return open & blocked;
}

// The record is written first: opening the mask may deliver a signal that HoldBack must judge.
void Apply(Bits blocked) {
  const bool own = Thread::InOwnProcess();
  const Bits hidden = own ? ToKeepOpen(blocked) : 0;
  const Bits in_kernel = blocked & ~hidden;
  if (own) thread_mask = {hidden, in_kernel};
  ChangeInKernel(SIG_SETMASK, &in_kernel);
}

Bits AsProgramSees() {
  const Bits in_kernel = ChangeInKernel(SIG_BLOCK, nullptr);
  return in_kernel | HiddenUnder(in_kernel);
}

}  // namespace

void Initialize(int signal) { sampling_signal = signal; }

int Change(int how, const sigset_t* set, sigset_t* old_set) {
  const Bits old = AsProgramSees();
  if (set != nullptr) {
    const Bits bits = ToBits(*set) & ~kUnblockable;
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return EINVAL;
    Apply(how == SIG_BLOCK ? old | bits : how == SIG_UNBLOCK ? old & ~bits : bits);
  }
  if (old_set != nullptr) std::memcpy(old_set, &old, sizeof old);
  return 0;
}

Hidden HiddenSignals() {
  return thread_mask.hidden != 0 ? HiddenUnder(ChangeInKernel(SIG_BLOCK, nullptr)) : 0;
}

void OpenBehindMask(Hidden inherited) {
  if (const Bits blocked = AsProgramSees() | inherited; blocked != 0) Apply(blocked);
}

void RevealToKernel() {
  const Bits hidden = HiddenSignals();
  if (hidden != 0) ChangeInKernel(SIG_BLOCK, &hidden);
}

void SetInKernel(const sigset_t& mask) {
  const Bits bits = ToBits(mask) & ~kUnblockable;
  ChangeInKernel(SIG_SETMASK, &bits);
}

bool HoldBack(int signal, siginfo_t& info, ucontext_t& context) {
  const bool from_cpu = IsFault(signal) && info.si_code > 0;
  if (from_cpu || (HiddenUnder(ToBits(context.uc_sigmask)) & Bit(signal)) == 0) return false;
  sigaddset(&context.uc_sigmask, signal);
  if (info.si_code == SI_TKILL) {
    syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, &info);
  } else if (syscall(SYS_rt_sigqueueinfo, getpid(), signal, &info) != 0) {
    kill(getpid(), signal);
  }
  return true;
}

bool IsFault(int signal) {
  return std::find(std::begin(kFaults), std::end(kFaults), signal) != std::end(kFaults);
}

}  // namespace tally::signal_mask
