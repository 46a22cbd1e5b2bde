#pragma once

#include <cstddef>
#include <cstdint>

namespace tally::alloc {

// Chooses which of one thread's allocations are sampled. The gaps between samples are exponential,
// so that every byte has the same chance whatever came before it.
class SampleCountdown {
 public:
  void Seed(uint64_t seed) { random_ = seed * 0x9e3779b97f4a7c15; }

  // For the fast path: Pass may count the bytes that do not reach the next sample.
  bool Reaches(size_t bytes) const { return bytes >= bytes_left_; }
  void Pass(size_t bytes) { bytes_left_ -= bytes; }

  // Counts the bytes. True if the allocation is to be sampled, at this mean gap.
  bool Count(size_t bytes, size_t gap);
  void ForgetGap() { bytes_left_ = gap_ = 0; }

 private:
  void Draw();

  size_t bytes_left_ = 0;
  size_t gap_ = 0;
  uint64_t random_ = 0;
};

}  // namespace tally::alloc
