// What could not be counted in the running profile. Async-signal-safe and lock-free.
#pragma once

#include <cstdint>

#include "lib/format/cpu_profile.h"

namespace tally {

enum class Loss { kNoMemory, kOtherAbi, kSharedCounters, kUntimed, kEarly, kRefusedUnit, kCount };

namespace losses {

void Add(Loss loss, uint64_t count = 1);
bool Any();
bool AnyCalls();  // And not just their details.
void Clear();
void WriteTo(ProfileWriter& writer);

}  // namespace losses
}  // namespace tally
