#pragma once

#include <csignal>

#include "lib/recording/sample_table.h"
#include "lib/recording/source.h"
#include "lib/sampler/thread_timers.h"

namespace tally {

// Samples the stacks of all threads, by their CPU time and maybe by the wall clock.
class Sampler final : public Source {
 public:
  void Initialize(const Settings& settings) override;
  void Start(const Settings& settings) override;
  void Stop() override;
  void ForgetParent() override;
  void Collect() override;
  bool HasData() const override;
  void Describe(CpuProfileHeader& header) const override;
  void WriteTo(ProfileWriter& writer) const override;
  uint64_t Periods() const override;
  int64_t PollPeriod(const Settings& settings) const override;
  void Poll() override;
  void OnThreadStart(const ThreadListGuard& guard) override;
  void PauseThread(const ThreadListGuard& guard) override;

 private:
  class ThreadSamples;

  // Any thread adds to these.
  struct Counts {
    std::atomic<uint64_t> periods = 0;
    std::atomic<uint64_t> wall_periods = 0;
    std::atomic<uint64_t> lost_for_memory = 0;
    std::atomic<uint64_t> with_too_many_frames = 0;
    std::atomic<uint64_t> threads_without_timers = 0;
  };

  static bool HandleSignal(const siginfo_t& info, ucontext_t& context);
  void StartTimers(Thread* thread, int64_t head_start_ns, const ThreadListGuard& guard);
  void StartTimersOfAll();
  uint64_t UnsampledPeriods() const;

  // Beside the wall clock, CPU samples stand for the wall time of running threads.
  bool AddsToWallTime() const { return settings_.wall == WallTime::kByLooking; }
  TimeSample WithRunningTime(TimeSample sample) const;

  // These two change under the lock of the thread list too.
  bool running_ = false;
  Settings settings_;

  Counts counts_;
  Row overhead_row_ = {0, "[instrumentation overhead]"};
  Row unsampled_row_ = {0, "[unsampled CPU time]"};
  int64_t head_start_ns_ = 0;
  int64_t process_time_at_start_ = 0;
  int64_t own_time_at_start_ = 0;  // Of our threads, which have no wall time.
  int64_t last_search_ = 0;
  bool signal_loss_reported_ = false;

  // What has been collected.
  SampleTable totals_;
  uint64_t collected_periods_ = 0;
  int64_t process_time_ns_ = 0;
  int64_t own_time_ns_ = 0;
};

}  // namespace tally
