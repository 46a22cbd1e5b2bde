#include "lib/recording/sample_table.h"

#include <algorithm>
#include <new>

#include "lib/base/hash.h"
#include "lib/base/modules.h"

namespace tally {

void StabilizeStack(std::span<uintptr_t> stack) {
  stack[0] = StableAddress(stack[0]);
  StabilizeReturnAddresses(stack.subspan(1));
}

const TimeSample* SampleTable::Add(const TimeSample& sample) {
  const uint64_t hash = HashBytes(
      sample.stack.data(), sample.stack.size_bytes(),
      reinterpret_cast<uintptr_t>(sample.thread.data()) + static_cast<size_t>(sample.state));
  TimeSample* known = samples_.Find(hash, [&](const TimeSample& other) {
    return other.thread.data() == sample.thread.data() && other.state == sample.state &&
           std::equal(other.stack.begin(), other.stack.end(), sample.stack.begin(),
                      sample.stack.end());
  });
  if (known != nullptr) {
    known->periods += sample.periods;
    known->wall_ns += sample.wall_ns;
    return known;
  }
  void* place = region_.Allocate(sizeof(TimeSample) + sample.stack.size_bytes());
  if (place == nullptr) return nullptr;
  auto* fresh = new (place) TimeSample(sample);
  auto* stack = reinterpret_cast<uintptr_t*>(fresh + 1);
  std::copy(sample.stack.begin(), sample.stack.end(), stack);
  fresh->stack = {stack, sample.stack.size()};
  frames_ += sample.stack.size();
  return samples_.Insert(hash, fresh) ? fresh : nullptr;
}

void SampleTable::Clear() {
  samples_.Clear();
  region_.Clear();
  frames_ = 0;
}

}  // namespace tally
