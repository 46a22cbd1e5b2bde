// When things happened: the longest calls and lock waits, and samples with their times. The other
// sources report here as they record. Thread-safe and async-signal-safe; its lock is the last in
// the order.
#pragma once

#include "lib/recording/source.h"

namespace tally::timeline {

inline constinit Relaxed<bool> is_on;

// A shorter call need not be reported. While the timeline is off, that is any.
inline constinit Relaxed<int64_t> shortest_call_ticks = INT64_MAX;

// In cpu::Ticks().
struct Call {
  uintptr_t function;  // A stable address.
  int64_t began;
  int64_t ended;
  int64_t caller_began;  // 0 if it is the first on its stack.
  int64_t took;          // Without the time in the hooks.
  bool is_unfinished = false;
  uint32_t lane = 0;
};

// On CLOCK_MONOTONIC.
struct LockWait {
  std::span<const uintptr_t> stack;  // It must last.
  const char* thread;
  uintptr_t lock;
  int64_t began;
  int64_t ended;
  bool is_unfinished = false;
  uint32_t lane = 0;
};

// One thread's calls, which go on in batches, since the lock costs two system calls.
class CallQueue {
 public:
  // On the thread itself. A signal may come at any instruction.
  void Add(const Call& call);

  // Once no Add that a signal has interrupted can go on.
  void ForgetInterrupted() { is_adding_ = false; }

  // On any thread.
  void Flush(const Thread& owner);

 private:
  static constexpr size_t kCapacity = 256;

  std::atomic<size_t> added_ = 0;
  std::atomic<size_t> flushed_ = 0;
  volatile bool is_adding_ = false;
  Call calls_[kCapacity];
};

void Add(const Thread& thread, const LockWait& wait);

// The sample's time lies somewhere between those two, on CLOCK_MONOTONIC.
void Add(const Thread& thread, const TimeSample& sample, int64_t began, int64_t ended);

// During Collect: what is going on now, for this profile alone. Callees come before their callers.
void AddPresent(const Thread& thread, const Call& call);
void AddPresent(const Thread& thread, const LockWait& wait);

// It must come before the sources that report to it.
class TimelineSource final : public Source {
 public:
  void Start(const Settings& settings) override;
  void Stop() override;
  void ForgetParent() override { Stop(); }
  void Collect() override;
  void Describe(CpuProfileHeader& header) const override;
  void WriteTo(ProfileWriter& writer) const override;
};

}  // namespace tally::timeline
