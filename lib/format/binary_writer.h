#pragma once

#include "lib/base/buffer.h"
#include "lib/format/cpu_profile.h"

namespace tally {

// Writes gperftools' binary format: give it everything once, then Finish(). Async-signal-safe.
class BinaryWriter {
 public:
  BinaryWriter(Buffer& out, const CpuProfileHeader& header);

  void Add(const TimeSample& sample);
  void AddLost(uint64_t count, std::string_view reason);

  // Returns the size without the text at the end.
  size_t Finish();

 private:
  void AppendWords(std::span<const uintptr_t> words);

  Buffer& out_;
  const CpuProfileHeader& header_;
  Buffer notes_;
};

}  // namespace tally
