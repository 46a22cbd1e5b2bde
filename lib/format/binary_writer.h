#pragma once

#include "lib/base/buffer.h"
#include "lib/format/cpu_profile.h"

namespace tally {

// Writes gperftools' binary format.
class BinaryWriter final : public ProfileWriter {
 public:
  BinaryWriter(Buffer& out, const CpuProfileHeader& header);

  using ProfileWriter::Add;
  void Add(const Row& row) override;
  void Add(const TimeSample& sample) override;
  void Add(const CallSample& sample) override { calls_ += sample.calls; }
  void AddLost(uint64_t count, std::string_view reason) override;

  // Returns the size without the text at the end, or 0 if memory ran out.
  size_t Finish();

 private:
  void AppendWords(std::span<const uintptr_t> words);

  Buffer& out_;
  const CpuProfileHeader& header_;
  Buffer notes_;
  uint64_t calls_ = 0;
};

}  // namespace tally
