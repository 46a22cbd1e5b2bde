// The calls of the running profile that have been moved out of the threads' own counters.
#pragma once

#include "lib/base/threads.h"
#include "lib/format/proto_writer.h"

namespace tally {

// A place where calls are counted, in stable addresses (see StableAddress).
struct Edge {
  bool operator==(const Edge&) const = default;

  uintptr_t callee;
  uintptr_t caller;          // 0 if the shadow stack had none.
  uintptr_t site;            // Inside the counting instruction.
  uintptr_t call_site;       // Inside the call of its host; 0 for fast counts.
  uintptr_t adjacent;        // 1 if no uninstrumented code lies between caller and callee.
  uintptr_t outer_site = 0;  // If some does: inside the call that the caller made.
};

namespace totals {

void Add(const Edge& edge, const char* thread, uint64_t calls, const StateGuard&);

// Notes that `function` (a current address) was on a shadow stack as an inlined frame when it may
// have been left already, so later calls may have been credited to it wrongly.
void DoubtCallsFrom(uintptr_t function, Doubt doubt, const StateGuard&);

// What could not be counted. Needs no lock.
enum Loss { kNoMemory, kOtherAbi, kSharedCounters, kUntimed, kEarly, kKindsOfLoss };
void AddLost(Loss loss, uint64_t count = 1);
bool AnyLost();

void Clear(const StateGuard&);
uint64_t Sum(const StateGuard&);
uint64_t SumOfFastCounts(const StateGuard&);
void WriteTo(ProtoWriter& writer, const StateGuard&);

}  // namespace totals
}  // namespace tally
