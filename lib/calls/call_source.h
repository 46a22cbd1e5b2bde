#pragma once

#include "lib/calls/call_totals.h"
#include "lib/calls/watched_calls.h"
#include "lib/recording/source.h"

namespace tally {

// Call counts, from the hooks, the compiler plugins and fast counts.
class CallSource final : public Source {
 public:
  void Initialize(const Settings& settings) override;
  void Start(const Settings& settings) override;
  void Stop() override;
  void ForgetParent() override;
  void Collect() override;
  bool HasData() const override { return totals_.calls() != 0; }
  void Describe(CpuProfileHeader& header) const override;
  void WriteTo(ProfileWriter& writer) const override;
  void OnThreadStart(const ThreadListGuard& guard) override;

  // For tallyprof/calls.h, under the recording's lock. From its first use on, calls are counted
  // whether or not a profile runs.
  std::optional<uint64_t> ReadCalls(uintptr_t caller, uintptr_t callee);

 private:
  void Gather(CallTotals& totals);
  void Watch();
  static bool IsInUse();
  void DropCallsSoFar();

  // It begins true, since other libraries' constructors run before ours has read CPUPROFILE. Start
  // then keeps their calls.
  bool counting_ = true;
  bool reads_shadow_stacks_ = false;
  bool has_paths_ = false;
  bool is_watched_ = false;
  CallTotals totals_;
  WatchedCalls watched_;
};

}  // namespace tally
