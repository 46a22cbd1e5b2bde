#pragma once

#include <atomic>

namespace tally {

// A value that has one writer at a time, and that other threads may read at any moment. It costs
// no more than a plain variable and orders nothing.
template <typename T>
class Relaxed {
 public:
  constexpr Relaxed(T value = {}) : value_(value) {}

  operator T() const { return value_.load(std::memory_order_relaxed); }
  Relaxed& operator=(T value) {
    value_.store(value, std::memory_order_relaxed);
    return *this;
  }
  void operator+=(T amount) { *this = *this + amount; }
  void operator-=(T amount) { *this = *this - amount; }

 private:
  std::atomic<T> value_;
};

}  // namespace tally
