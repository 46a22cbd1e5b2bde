#pragma once

#include "lib/base/mapped_vector.h"
#include "lib/calls/shadow_reader.h"
#include "lib/recording/sample_table.h"
#include "lib/recording/source.h"
#include "lib/unwind/stack_reader.h"

namespace tally {

// The time for which threads do not run, seen from another thread without disturbing them. The
// sampler has the rest of wall time. A thread that stays in one place is charged when it moves on.
class WallClock final : public Source {
 public:
  void Initialize(const Settings& settings) override;
  void Start(const Settings& settings) override;
  void Stop() override;
  void ForgetParent() override;
  void Collect() override;
  void Describe(CpuProfileHeader& header) const override;
  void WriteTo(ProfileWriter& writer) const override;
  int64_t PollPeriod(const Settings& settings) const override;
  void Poll() override;
  void OnThreadStart(const ThreadListGuard& guard) override;

 private:
  class Stay;

  // Side by side, so that a poll need not touch the record of a thread that sits it out.
  struct Turn {
    Thread* thread;
    uint64_t poll;
  };

  void ListThreads();

  // Null for a thread of ours, or if there is no memory.
  Stay* StayOf(Thread& thread);
  Stay* MakeStay(Thread& thread, const ThreadListGuard& guard);

  // Where a thread is blocked, as an entry of the totals that holds the stack and the state. Null
  // if there is no memory. `call` is null if the kernel does not say.
  const TimeSample* FindPlace(const Thread& thread, const BlockedCall* call);

  std::atomic<bool> running_ = false;
  int64_t start_time_ = 0;
  Row unknown_row_ = {0, kUnknownWaitRow};

  uint64_t polls_ = 0;
  MappedVector<Turn>* turns_ = nullptr;  // It must outlive destructors.
  size_t last_in_turn_ = 0;
  size_t longest_gap_ = 1;  // In polls.
  std::atomic<bool> has_new_threads_ = false;
  bool must_find_threads_ = false;
  bool sees_unloading_ = true;
  uint64_t refused_looks_ = 0;
  uint64_t cut_stacks_ = 0;

  StackReader::Copy copy_ = {};
  MachineFrame frames_[kMostFrames] = {};
  uintptr_t stack_[kMostFrames] = {};
  SampleTable totals_;
  SampleTable of_ended_threads_;  // Under the lock of the thread list.
};

}  // namespace tally
