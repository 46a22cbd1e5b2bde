#include "lib/base/endings.h"

#include <algorithm>
#include <atomic>
#include <iterator>

#include "lib/base/fork.h"
#include "lib/base/lock.h"
#include "lib/base/spare_stack.h"

namespace tally {
namespace {

constinit std::atomic<void (*)(Ending)> parties[static_cast<int>(EndingParty::kCount)] = {};

// The process is there for the child of a fork, which is not dying.
constinit std::atomic<pid_t> dying_process = 0;
constinit std::atomic<pid_t> dying_thread = 0;

void TellAll(Ending ending) {
  for (const auto& party : parties) {
    if (auto* on_ending = party.load()) on_ending(ending);
  }
}

// While one thread writes the profiles on its way to dying, the others must not end the process in
// a way that they would never have reached.
void LetDeathWin() {
  if (dying_process != getpid() || dying_thread == gettid()) return;
  const SignalsBlocked blocked;
  Sleep(5 * kNanosecondsPerSecond);
}

// A handler that is added now runs after the destructors of every library.
[[gnu::destructor]] void AtUnload() {
  const auto is_watching = [](const auto& party) { return party != nullptr; };
  if (std::none_of(std::begin(parties), std::end(parties), is_watching)) return;
  if (!AddExitHandler([](void*) { Announce(Ending::kExit); })) Announce(Ending::kExit);
}

}  // namespace

void WatchEndings(EndingParty party, void (*on_ending)(Ending)) {
  parties[static_cast<int>(party)] = on_ending;
}

// After a signal, the program's alternate stack may be too small for the writers.
void Announce(Ending ending) {
  if (!InOwnProcess()) return;
  const KeepErrno keep_errno;
  if (ending == Ending::kSignal) {
    const SignalsBlocked blocked;
    dying_thread = gettid();
    dying_process = getpid();
    RunOnSpareStack([] { TellAll(Ending::kSignal); });
  } else if (ending == Ending::kLikelySignal) {
    const SignalsBlocked blocked;
    RunOnSpareStack([] { TellAll(Ending::kLikelySignal); });
  } else {
    TellAll(ending);
    LetDeathWin();
  }
}

}  // namespace tally
