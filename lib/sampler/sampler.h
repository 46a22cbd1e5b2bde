// Samples the stacks of all threads by their CPU time. Async-signal-safe.
#pragma once

#include <csignal>
#include <cstdint>

#include "lib/base/threads.h"
#include "lib/format/binary_writer.h"
#include "lib/format/proto_writer.h"
#include "lib/sampler/thread_timers.h"

namespace tally::sampler {

// Runs in the handler on the sampled thread; 0 discards the sample.
struct Filter {
  int (*accepts)(void*) = nullptr;
  void* argument = nullptr;
};

// The caller has made the signal's handler call HandleSignal, with all signals blocked.
void Start(const TimerSettings& settings, const Filter& filter, const StateGuard&);
void Stop(const StateGuard&);

// Starts the timers of the calling thread, or of every thread that lacks them.
void AddThisThread(const StateGuard&);
void AddAllThreads(const StateGuard&);

// Until AddThisThread, no signal of ours comes to the calling thread.
void PauseThisThread(const StateGuard&);

// In the child of a fork, after Thread::KeepOnlyCaller: as if stopped.
void ResetAfterFork(const StateGuard&);

// False if the signal is not from our timers.
bool HandleSignal(const siginfo_t& info, ucontext_t& context);

// Charges the wall time since the last call to the shadow stacks, if that is the setting.
void ChargeWallTime(const StateGuard&);

// The sampling periods recorded so far.
uint64_t Periods();

std::span<const Row> Rows();
void WriteTo(BinaryWriter& writer, const StateGuard&);
void WriteTo(ProtoWriter& writer, const StateGuard&);

}  // namespace tally::sampler
