// Seeded input for property tests.
#pragma once

#include <cstdint>
#include <random>

#include "tests/support/catch.h"

namespace tally::test {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // From 0 up to but not including `limit`. The same with every standard library.
  uint64_t Below(uint64_t limit) { return engine_() % limit; }

 private:
  std::mt19937_64 engine_;
};

// Calls `property(random, size)` with sizes from 0 up, so the first failure is a small one.
template <typename Property>
void ForGrowingSizes(const Property& property) {
  for (size_t size = 0; size < 100; ++size) {
    CAPTURE(size);
    Random random(size);
    property(random, size);
  }
}

}  // namespace tally::test
