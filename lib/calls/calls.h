// Call counting, as a profile sees it. Async-signal-safe.
#pragma once

#include "lib/base/threads.h"
#include "lib/format/proto_writer.h"

namespace tally::calls {

// Call it once the C library is ready.
void Initialize(const StateGuard&);

// Counting is on from load, and then Start keeps what has been counted.
void Start(const StateGuard&);
void Stop(const StateGuard&);
bool IsCounting();

// Whether any instrumented code has run.
bool IsInUse();

void OnThreadStart(const StateGuard&);

// Gathers the calls that all threads have made since Start. Returns how many.
uint64_t Collect(const StateGuard&);
ExtraValues Extras();
void WriteTo(ProtoWriter& writer, bool with_wall_clock, const StateGuard&);

// In the child of a fork, after Thread::KeepOnlyCaller: forgets the parent's calls.
void ResetAfterFork(const StateGuard&);

// Around dlclose.
void BeginUnloading();
void EndUnloading();

}  // namespace tally::calls
