// Shared by the allocation patterns.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <thread>
#include <vector>

// Cheap enough not to hide the allocator's time.
class Random {
 public:
  explicit Random(uint64_t seed = 0) : state_(seed * 0x9e3779b97f4a7c15 + 1) {}

  size_t Below(size_t end) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return (state_ >> 32) * end >> 32;
  }
  size_t Between(size_t low, size_t high) { return low + Below(high - low + 1); }

  // From 2^low up to 2^high, each doubling as likely as any other.
  size_t Spread(size_t low, size_t high) {
    const size_t base = size_t{1} << Between(low, high - 1);
    return base + Below(base);
  }

 private:
  uint64_t state_;
};

// Stops the compiler from removing an allocation or the writes to it.
template <typename T>
T* Keep(T* pointer) {
  if (pointer == nullptr) std::abort();
  asm volatile("" : : "r"(pointer) : "memory");
  return pointer;
}

// A block with its first and last byte written.
inline char* Touched(size_t size) {
  char* block = Keep(static_cast<char*>(std::malloc(size)));
  block[0] = block[size - 1] = 1;
  return Keep(block);
}

template <typename Work>
void OnThreads(int count, Work work) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back(work, index);
  for (std::thread& thread : threads) thread.join();
}

struct Pattern {
  const char* name;
  void (*run)();
};

std::vector<Pattern> SerialPatterns();
std::vector<Pattern> ThreadedPatterns();
