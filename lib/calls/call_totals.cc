#include "lib/calls/call_totals.h"

#include <algorithm>

#include "lib/base/mapped_vector.h"
#include "lib/calls/losses.h"
#include "lib/calls/unreturned.h"

namespace tally {
namespace {

CallSample SampleOf(const Edge& edge, const char* thread, uint64_t calls) {
  const Unreturned unreturned = unreturned::Of(edge.caller);
  const bool always_returned = unreturned == Unreturned::kNever;
  const bool is_certain = edge.kind == Edge::Kind::kAdjacent && always_returned;
  return {
      edge.callee, edge.caller, edge.site, edge.call_site, always_returned ? 0 : edge.outer_site,
      unreturned,  thread,      calls,     is_certain};
}

}  // namespace

void CallTotals::AddCalls(const Edge& edge, const char* thread, uint64_t calls) {
  uint64_t* sum = edges_.FindOrAdd({edge, thread});
  if (sum == nullptr) return losses::Add(Loss::kNoMemory, calls);
  *sum += calls;
  calls_ += calls;
  if (edge.kind >= Edge::Kind::kFast) fast_calls_ += calls;
}

void CallTotals::AddCalls(const CallPath& path, const char* thread, uint64_t calls) {
  if (PathTable::IsOverLimit()) return;
  uint64_t* sum = paths_.FindOrAdd({{&path}, thread});
  if (sum == nullptr || paths_.size() > PathTable::kMostPaths) return PathTable::NoteOverLimit();
  *sum += calls;
}

void CallTotals::AddTimes(uintptr_t function, int bucket, const char* thread,
                          const TimedCalls& timed) {
  TimedCalls* sum = times_.FindOrAdd({{function, bucket}, thread});
  if (sum == nullptr) return losses::Add(Loss::kNoMemory, timed.calls);
  *sum = {sum->calls + timed.calls, sum->ticks + timed.ticks, sum->elapsed + timed.elapsed,
          std::max(sum->longest, timed.longest)};
}

void CallTotals::TakeOver(CallTotals& other) {
  other.edges_.ForEach([&](auto& key, uint64_t calls) { AddCalls(key.what, key.thread, calls); });
  other.paths_.ForEach(
      [&](auto& key, uint64_t calls) { AddCalls(*key.what.path, key.thread, calls); });
  other.times_.ForEach([&](auto& key, const TimedCalls& timed) {
    AddTimes(key.what.function, key.what.bucket, key.thread, timed);
  });
  other.Clear();
}

void CallTotals::Clear() {
  edges_.Clear();
  paths_.Clear();
  times_.Clear();
  calls_ = fast_calls_ = 0;
}

void CallTotals::WriteTo(ProfileWriter& writer) const {
  edges_.ForEach(
      [&](auto& key, uint64_t calls) { writer.Add(SampleOf(key.what, key.thread, calls)); });

  MappedVector<uintptr_t> functions;
  paths_.ForEach([&](auto& key, uint64_t calls) {
    functions.Clear();
    for (const CallPath* path = key.what.path; path != nullptr; path = path->caller) {
      functions.Push(path->function);
    }
    writer.Add(PathSample{functions, key.thread, calls});
  });

  const double tick_ns = times_.size() != 0 ? ThreadTiming::NanosecondsPerTick() : 0;
  const auto ns = [&](uint64_t ticks) { return static_cast<uint64_t>(ticks * tick_ns); };
  times_.ForEach([&](auto& key, const TimedCalls& timed) {
    writer.Add(TimedSample{key.what.function, key.thread, timed.calls, ns(timed.ticks),
                           ns(timed.elapsed), ns(timed.longest)});
  });
}

}  // namespace tally
