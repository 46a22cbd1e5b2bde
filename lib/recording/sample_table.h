#pragma once

#include <cstdint>
#include <span>

#include "lib/base/pointer_set.h"
#include "lib/base/region.h"
#include "lib/format/cpu_profile.h"

namespace tally {

// Turns an instruction and the return addresses above it into stable addresses.
void StabilizeStack(std::span<uintptr_t> stack);

// Samples, summed by stack, thread name and state. A copy shares its memory. Async-signal-safe; the
// caller provides the locking.
class SampleTable {
 public:
  // Samples of one thread name must share `sample.thread`'s bytes, which must stay valid.
  // Returns the sum so far, or null if there is no memory.
  const TimeSample* Add(const TimeSample& sample);
  void Clear();
  size_t frames() const { return frames_; }

  template <typename Visitor>
  void ForEach(Visitor visit) const {
    samples_.ForEach(visit);
  }

 private:
  Region region_;
  PointerSet<TimeSample> samples_;
  size_t frames_ = 0;
};

}  // namespace tally
