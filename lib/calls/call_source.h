#pragma once

#include "lib/calls/call_totals.h"
#include "lib/recording/source.h"

namespace tally {

// Call counts, from the hooks and from fast counts.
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

 private:
  void DropCallsSoFar();

  // It begins true, since other libraries' constructors run before ours has read CPUPROFILE. Start
  // then keeps their calls.
  bool counting_ = true;
  bool reads_shadow_stacks_ = false;
  bool has_paths_ = false;
  CallTotals totals_;
};

}  // namespace tally
