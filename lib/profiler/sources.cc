#include "lib/profiler/sources.h"

#include "lib/calls/call_source.h"
#include "lib/locks/contention.h"
#include "lib/sampler/sampler.h"
#include "lib/sampler/wall_clock.h"
#include "lib/timeline/timeline.h"

namespace tally {
namespace {

constinit timeline::TimelineSource timeline_source;
constinit Sampler sampler;
constinit WallClock wall_clock;
constinit CallSource calls;
constinit locks::Contention contention;

constexpr Source* kSources[] = {&timeline_source, &sampler, &wall_clock, &calls, &contention};

constinit Recording recording(kSources);

}  // namespace

Recording& TheRecording() { return recording; }

std::optional<uint64_t> ReadCalls(uintptr_t caller, uintptr_t callee) {
  return recording.UnderLock([&] { return calls.ReadCalls(caller, callee); });
}

}  // namespace tally
