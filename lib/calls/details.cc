#include "lib/calls/details.h"

#include <atomic>

#include "lib/base/environment.h"

namespace tally {

const Details& Details::Chosen() {
  static constinit Details chosen;
  static constinit std::atomic<bool> known = false;
  if (!known) {
    const bool timeline = GetBoolean("CPUPROFILE_TIMELINE", false);
    chosen = {GetBoolean("CPUPROFILE_CONTEXTS", false), GetBoolean("CPUPROFILE_TIMING", timeline),
              timeline};
    known = true;
  }
  return chosen;
}

}  // namespace tally
