#pragma once

#include "lib/base/buffer.h"
#include "lib/recording/source.h"

namespace tally::locks {

// Waits for locks. They are recorded from start-up, and a profile has those since its own start.
class Contention final : public Source {
 public:
  void Initialize(const Settings& settings) override;
  void Start(const Settings& settings) override;
  void Stop() override { running_ = false; }
  void ForgetParent() override;
  void Collect() override;
  bool HasData() const override;
  void Describe(CpuProfileHeader& header) const override;
  void WriteTo(ProfileWriter& writer) const override;

 private:
  bool running_ = false;
};

// All of the process's waits so far: as gperftools' contention text, and as profile.proto, for
// which false means that memory ran out.
void AppendText(Buffer& out);
bool AppendProto(Buffer& out);

}  // namespace tally::locks
