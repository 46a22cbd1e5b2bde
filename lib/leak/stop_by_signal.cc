// Where ptrace is forbidden, each thread is made to wait in a signal handler.
//
// The signal is the one by which glibc spreads setuid to all threads. No function of glibc's blocks
// it or waits for it, so it reaches threads that believe they have blocked everything.

#include <algorithm>
#include <climits>
#include <csignal>
#include <mutex>
#include <optional>
#include <utility>

#include "lib/base/cpu.h"
#include "lib/base/futex.h"
#include "lib/base/signals.h"
#include "lib/leak/world.h"

namespace tally::leak {
namespace {

constexpr int kSignal = __SIGRTMIN + 1;

struct Sleeper {
  pid_t tid;
  cpu::SystemCall call;
  bool will_repeat = false;
};

constinit decltype(KernelAction::handler) libc_handler = nullptr;

// Taken only with signals blocked.
constinit Mutex mutex;
constinit World* gathering = nullptr;
constinit MappedVector<Sleeper>* sleepers = nullptr;

// Rises when the threads may go on.
constinit std::atomic<int> round_number = 0;

void Handle(int signal, siginfo_t* info, void* untyped_context) {
  if (info->si_code != SI_QUEUE) return libc_handler(signal, info, untyped_context);
  const KeepErrno keep_errno;
  auto& context = *static_cast<ucontext_t*>(untyped_context);
  const int own_round = round_number;
  {
    const std::lock_guard guard(mutex);
    if (gathering == nullptr || info->si_value.sival_int != own_round) return;
    const pid_t tid = gettid();
    for (const auto area : cpu::SavedRegisters(context)) gathering->AddRegisters(area);
    gathering->threads.Push({tid, cpu::FromContext(context).sp - cpu::kRedZone});
    Sleeper* sleeper = std::ranges::find(*sleepers, tid, &Sleeper::tid);
    if (sleeper != sleepers->end()) {
      sleeper->will_repeat = cpu::UndoInterruption(context, sleeper->call);
    }
  }
  while (round_number == own_round) WaitWhileEqual(round_number, own_round);
}

// It stays, since a signal may arrive late. sigaction refuses this signal.
bool InstallHandler() {
  KernelAction action = {};
  ExchangeKernelAction(kSignal, nullptr, &action);
  if (action.handler == Handle) return true;
  if ((action.flags & SA_SIGINFO) == 0) return false;
  libc_handler = std::exchange(action.handler, Handle);
  action.mask = kAllSignals;
  return ExchangeKernelAction(kSignal, &action, nullptr);
}

std::optional<cpu::SystemCall> CallAsleepIn(const World& world, pid_t tid) {
  char buffer[256];
  std::string_view text = world.ReadTaskFile(tid, "syscall", buffer);
  const auto number = ParseInteger(TakeWord(text));
  if (number < 0) return std::nullopt;
  uintptr_t words[8];  // Six arguments, the stack pointer and the next instruction.
  for (uintptr_t& word : words) word = ParseHex(TakeWord(text));
  return {{static_cast<uintptr_t>(*number), words[0], words[6], words[7]}};
}

void Send(const World& world, pid_t tid) {
  // A handler makes sleep, poll and their kin fail, so the call is noted in order to be repeated.
  if (const auto call = CallAsleepIn(world, tid)) {
    const std::lock_guard guard(mutex);
    sleepers->Push({tid, *call});
  }
  siginfo_t info = {};
  info.si_signo = kSignal;
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = round_number;
  QueueForThread(world.pid(), tid, info);
}

bool HasArrived(const World& world, pid_t tid) {
  const std::lock_guard guard(mutex);
  return std::ranges::find(world.threads, tid, &World::Thread::tid) != world.threads.end();
}

Problem Gather(const World& world) {
  MappedVector<pid_t> known;
  for (size_t first = 0;; first = known.size()) {
    const Problem problem = world.FindNewThreads(known);
    if (!problem.empty() || first == known.size()) return problem;
    const std::span fresh(known.begin() + first, known.end());
    for (const pid_t tid : fresh) Send(world, tid);
    const int64_t deadline = Nanoseconds(CLOCK_MONOTONIC) + World::kPatience;
    for (const pid_t tid : fresh) {
      for (; !HasArrived(world, tid) && !world.HasEnded(tid); Nap()) {
        if (Nanoseconds(CLOCK_MONOTONIC) > deadline) {
          return "a thread can be stopped neither by ptrace nor by a signal";
        }
      }
    }
  }
}

void SetGathering(World* world, MappedVector<Sleeper>* calls) {
  const std::lock_guard guard(mutex);
  gathering = world;
  sleepers = calls;
}

// Or a check that follows at once could meet a call as it begins again, too late to note it. The
// wait is short, since a thread whose call has returned may never sleep again.
void AwaitRepeatedCalls(const World& world, const MappedVector<Sleeper>& calls) {
  const auto is_asleep_outside_handler = [&](pid_t tid) {
    const auto call = CallAsleepIn(world, tid);
    return call && call->first_argument != reinterpret_cast<uintptr_t>(&round_number);
  };
  const int64_t deadline = Nanoseconds(CLOCK_MONOTONIC) + kNanosecondsPerSecond / 10;
  for (const Sleeper& sleeper : calls) {
    if (!sleeper.will_repeat) continue;
    for (; !is_asleep_outside_handler(sleeper.tid) && !world.HasEnded(sleeper.tid); Nap()) {
      if (Nanoseconds(CLOCK_MONOTONIC) > deadline) return;
    }
  }
}

}  // namespace

Problem World::StopBySignal(const std::function<void()>& work) {
  if (!InstallHandler()) return "ptrace is forbidden, and the threads are not glibc's";
  MappedVector<Sleeper> calls;
  SetGathering(this, &calls);
  const Problem problem = Gather(*this);
  SetGathering(nullptr, nullptr);
  if (problem.empty()) work();
  ++round_number;
  Wake(round_number, INT_MAX);
  AwaitRepeatedCalls(*this, calls);
  return problem;
}

}  // namespace tally::leak
