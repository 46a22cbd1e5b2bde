#pragma once

#include <algorithm>
#include <span>

#include "lib/base/memory.h"

namespace tally {

// An array of plain values that grows without malloc. Async-signal-safe.
template <typename T>
class MappedVector {
 public:
  MappedVector() = default;
  MappedVector(const MappedVector&) = delete;
  MappedVector& operator=(const MappedVector&) = delete;
  ~MappedVector() { Unmap(); }

  void Push(const T& value) {
    if (size_ < capacity_ || Grow(size_ + 1)) [[likely]] {
      values_[size_++] = value;
    }
  }
  void Append(std::span<const T> values) {
    if (values.size() > capacity_ - size_ && !Grow(size_ + values.size())) return;
    std::copy(values.begin(), values.end(), end());
    size_ += values.size();
  }

  T Pop() { return values_[--size_]; }
  void Clear() { size_ = 0; }

  // True if memory ran out, and some values are missing.
  bool failed() const { return failed_; }
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  T* begin() const { return values_; }
  T* end() const { return values_ + size_; }
  T& operator[](size_t index) const { return values_[index]; }
  T& back() const { return values_[size_ - 1]; }

 private:
  static constexpr size_t Bytes(size_t count) {
    return count * sizeof(T);
  }  // NOLINT: T may be a pointer.

  [[gnu::noinline]] bool Grow(size_t needed) {
    constexpr size_t kLeastBytes = 64 << 10;
    const size_t capacity = std::max({needed, 2 * capacity_, kLeastBytes / Bytes(1)});
    auto* larger = failed_ ? nullptr : static_cast<T*>(MapPages(Bytes(capacity)));
    failed_ = larger == nullptr;
    if (failed_) return false;
    std::copy_n(values_, size_, larger);
    Unmap();
    values_ = larger;
    capacity_ = capacity;
    return true;
  }
  void Unmap() {
    if (values_ != nullptr) UnmapPages(values_, Bytes(capacity_));
  }

  T* values_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  bool failed_ = false;
};

}  // namespace tally
