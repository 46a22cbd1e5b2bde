#pragma once

#include "lib/calls/shadow_reader.h"
#include "lib/recording/source.h"
#include "lib/sampler/sample_table.h"

namespace tally {

// Wall time from the shadow stacks, which another thread can read without disturbing anyone.
// A thread that stays in one place is charged only when it moves on.
class WallClock final : public Source {
 public:
  void Start(const Settings& settings) override;
  void Stop() override;
  void ForgetParent() override { Stop(); }
  void Collect() override;
  void Describe(CpuProfileHeader& header) const override;
  void WriteTo(ProfileWriter& writer) const override;
  int64_t PollPeriod(const Settings& settings) const override;
  void Poll() override;

 private:
  class Stay;

  bool running_ = false;
  int64_t charged_until_ = 0;
  Row outside_row_ = {0, "[wall time outside instrumented code]"};
  int looks_left_ = 0;  // At threads' states, in this poll.
  MachineFrame frames_[kMostFrames] = {};
  uintptr_t stack_[kMostFrames] = {};
  SampleTable totals_;
  SampleTable of_ended_threads_;  // Under the lock of the thread list.
};

}  // namespace tally
