#include "lib/profiler/shared_guard.h"

#include "lib/base/endings.h"
#include "lib/process/signal_actions.h"

using Announcer = void(tally::Ending);

// Only the libraries with the heap profiler have it.
extern "C" [[gnu::weak, gnu::visibility("default")]] Announcer* tallyprof_leave_guarding_to(
    void (*guard)(bool));

namespace tally {

void GuardForOtherLibrary() {
  static constinit Announcer* announce_there = nullptr;
  if (tallyprof_leave_guarding_to == nullptr) return;
  announce_there = tallyprof_leave_guarding_to(signal_actions::GuardAgainstDeath);
  if (announce_there == nullptr) return;
  WatchEndings(EndingParty::kOtherLibrary, [](Ending ending) {
    if (ending == Ending::kSignal || ending == Ending::kLikelySignal) announce_there(ending);
  });
}

}  // namespace tally
