#include "lib/calls/watched_calls.h"

#include <array>

#include "lib/base/cpu.h"
#include "lib/base/modules.h"
#include "lib/base/readable.h"
#include "lib/calls/dispatch.h"
#include "lib/calls/marks.h"
#include "lib/calls/units.h"
#include "lib/calls/unreturned.h"

namespace tally {
namespace {

constexpr uintptr_t kAnyCaller = 0;
constexpr uintptr_t kNoFunction = 3;

// What the hooks and what a plugin call a function. Its copies may have been built either way.
std::array<uintptr_t, 2> FramesOf(uintptr_t function) {
  std::array<uintptr_t, 2> frames = {StableAddress(BehindDispatchStub(function)), kNoFunction};
  const cpu::EntryData* entry = plugin::EntryOfFunction(function);
  const plugin::Unit* unit =
      entry != nullptr ? plugin::Register(*reinterpret_cast<abi::Unit*>(entry->unit.get()))
                       : nullptr;
  if (unit != nullptr && entry->index < unit->table.entries.size()) {
    frames[1] = unit->table.entries[entry->index].function->AsFrame();
  }
  return frames;
}

// A program that is not position-independent knows a library's function by a PLT stub, which leads
// nowhere until it has been called.
bool IsUnboundStub(uintptr_t function) {
  return plugin::FirstUnit() != nullptr && IsReadable(function, cpu::kMarkBytes) &&
         cpu::JumpSlot(reinterpret_cast<const uint8_t*>(function)) != 0 &&
         FindModule(plugin::BehindJumps(function)) == FindModule(function) &&
         plugin::EntryOfFunction(function) == nullptr;
}

// Only debug data could tell the caller of the last two kinds.
uintptr_t CallerOf(const Edge& edge) {
  if (const Place* site = Place::In(edge.caller)) return site->start->AsFrame();
  const bool is_doubtful =
      edge.kind == Edge::Kind::kFast || unreturned::Of(edge.caller) == Unreturned::kAbandoned;
  return is_doubtful ? kUnknownCaller : edge.caller;
}

}  // namespace

void WatchedCalls::Add(const CallTotals& totals) {
  totals.ForEachEdge([&](const Edge& edge, uint64_t calls) {
    Add({kAnyCaller, edge.callee}, calls);
    if (const uintptr_t caller = CallerOf(edge)) Add({caller, edge.callee}, calls);
  });
}

void WatchedCalls::Add(const Pair& pair, uint64_t calls) {
  uint64_t* sum = sums_.FindOrAdd(pair);
  has_lost_ |= sum == nullptr;
  if (sum != nullptr) *sum += calls;
}

uint64_t WatchedCalls::Find(const Pair& pair) {
  const uint64_t* sum = sums_.FindOrAdd(pair);
  return sum != nullptr ? *sum : 0;
}

std::optional<uint64_t> WatchedCalls::Calls(uintptr_t caller, uintptr_t callee) {
  if (IsUnboundStub(callee) || (caller != kAnyCaller && IsUnboundStub(caller))) return std::nullopt;
  uint64_t calls = 0;
  for (const uintptr_t called : FramesOf(callee)) {
    if (caller == kAnyCaller) {
      calls += Find({kAnyCaller, called});
      continue;
    }
    if (Find({kUnknownCaller, called}) != 0) return std::nullopt;
    for (const uintptr_t calling : FramesOf(caller)) calls += Find({calling, called});
  }
  return has_lost_ ? std::nullopt : std::optional(calls);
}

}  // namespace tally
