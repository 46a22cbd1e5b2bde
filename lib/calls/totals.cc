#include "lib/calls/totals.h"

#include <algorithm>

#include "lib/base/hash.h"
#include "lib/base/modules.h"

namespace tally::totals {
namespace {

struct Total {
  Edge edge;
  const char* thread;
  uint64_t calls;
};

struct Doubted {
  uintptr_t function;
  Doubt doubt;
};

constinit Region region;
constinit PointerSet<Total> all;
constinit PointerSet<Doubted> doubted;  // Outlives a profile, as the shadow stacks do.
constinit std::atomic<uint64_t> lost[kKindsOfLoss] = {};

constexpr std::string_view kLossReasons[kKindsOfLoss] = {
    "calls, for lack of memory",
    "places in code built with another version of tallyprof/fast_counts.h",
    "threads' own fast counters, for lack of memory, so counts may be too low",
    "calls' times, since they began on another thread",
    "calls' times and paths, since the loader made them before the C library was ready",
};

Doubted* FindDoubted(uintptr_t function) {
  return doubted.Find(HashWord(function),
                      [&](const Doubted& known) { return known.function == function; });
}

}  // namespace

void Add(const Edge& edge, const char* thread, uint64_t calls, const StateGuard&) {
  const uint64_t hash = HashBytes(&edge, sizeof edge, reinterpret_cast<uintptr_t>(thread));
  Total* total = all.Find(
      hash, [&](const Total& known) { return known.edge == edge && known.thread == thread; });
  if (total == nullptr) {
    total = region.New<Total>(edge, thread, uint64_t{0});
    if (!all.Insert(hash, total)) return AddLost(kNoMemory, calls);
  }
  total->calls += calls;
}

void DoubtCallsFrom(uintptr_t function, Doubt doubt, const StateGuard&) {
  function = StableAddress(function);
  if (Doubted* known = FindDoubted(function)) {
    known->doubt = std::max(known->doubt, doubt);
  } else {
    doubted.Insert(HashWord(function), NewForever<Doubted>(function, doubt));
  }
}

void AddLost(Loss loss, uint64_t count) { lost[loss] += count; }

bool AnyLost() {
  return std::any_of(std::begin(lost), std::end(lost),
                     [](const auto& count) { return count != 0; });
}

void Clear(const StateGuard&) {
  all.Clear();
  region.Clear();
  for (auto& count : lost) count = 0;
}

uint64_t Sum(const StateGuard&) {
  uint64_t sum = 0;
  all.ForEach([&](const Total& total) { sum += total.calls; });
  return sum;
}

uint64_t SumOfFastCounts(const StateGuard&) {
  uint64_t sum = 0;
  all.ForEach([&](const Total& total) { sum += total.edge.call_site == 0 ? total.calls : 0; });
  return sum;
}

void WriteTo(ProtoWriter& writer, const StateGuard&) {
  all.ForEach([&](const Total& total) {
    const Edge& edge = total.edge;
    const Doubted* known = FindDoubted(edge.caller);
    const Doubt doubt = known != nullptr ? known->doubt : Doubt::kNone;
    const bool settled = edge.adjacent != 0 && doubt == Doubt::kNone;
    writer.Add(CallSample{edge.callee, edge.caller, settled ? 0 : edge.site,
                          settled ? 0 : edge.call_site, doubt != Doubt::kNone ? edge.outer_site : 0,
                          doubt, total.thread, total.calls});
  });
  for (int loss = 0; loss < kKindsOfLoss; ++loss) {
    if (lost[loss] != 0) writer.AddLost(lost[loss], kLossReasons[loss]);
  }
}

}  // namespace tally::totals
