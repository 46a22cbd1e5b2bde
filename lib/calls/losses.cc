#include "lib/calls/losses.h"

#include <algorithm>
#include <atomic>

namespace tally::losses {
namespace {

constexpr size_t kKinds = static_cast<size_t>(Loss::kCount);

constexpr std::string_view kReasons[kKinds] = {
    "calls, for lack of memory",
    "places in code built with another version of tallyprof/fast_counts.h",
    "threads' own fast counters, for lack of memory, so counts may be too low",
    "calls' times, since they began on another thread",
    "calls' times and paths, since the loader made them before the C library was ready",
    "or more calls, in code whose tables are of another version, damaged or over the limit",
};

constinit std::atomic<uint64_t> counts[kKinds] = {};

}  // namespace

void Add(Loss loss, uint64_t count) { counts[static_cast<size_t>(loss)] += count; }

bool Any() {
  return std::any_of(counts, counts + kKinds, [](const auto& count) { return count != 0; });
}

bool AnyCalls() {
  const auto has = [](Loss loss) { return counts[static_cast<size_t>(loss)] != 0; };
  return has(Loss::kNoMemory) || has(Loss::kOtherAbi) || has(Loss::kSharedCounters) ||
         has(Loss::kRefusedUnit);
}

void Clear() {
  for (auto& count : counts) count = 0;
}

void WriteTo(ProfileWriter& writer) {
  for (size_t kind = 0; kind < kKinds; ++kind) {
    if (counts[kind] != 0) writer.AddLost(counts[kind], kReasons[kind]);
  }
}

}  // namespace tally::losses
