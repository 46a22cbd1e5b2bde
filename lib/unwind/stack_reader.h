#pragma once

#include <array>

#include "lib/base/memory.h"
#include "lib/base/readable.h"

namespace tally {

// Reads words from stacks, and refuses addresses that would fault. Async-signal-safe.
class StackReader {
 public:
  explicit StackReader(uintptr_t sp) {
    const OwnStack& own = OwnStack::Reaching(sp);
    start_ = own.low();
    size_ = own.high() - own.low();
  }

  // For the stack of another thread, which may be unmapped at any moment: it reads from copies.
  using Copy = std::array<char, 4096>;
  explicit StackReader(Copy& copy) : start_(0), size_(0), copy_(&copy) {}

  bool Read(uintptr_t address, uintptr_t& value) {
    if (address - start_ >= size_ && !MoveTo(address)) [[unlikely]] {
      return false;
    }
    __builtin_memcpy(&value, reinterpret_cast<const void*>(address + shift_), sizeof value);
    return true;
  }

 private:
  [[gnu::noinline]] bool MoveTo(uintptr_t address) {
    if (address % sizeof address != 0) return false;
    if (copy_ != nullptr) return CopyAround(address);
    if (!IsReadable(address)) return false;
    start_ = AlignDown(address, PageSize());
    size_ = PageSize() - sizeof address + 1;
    return true;
  }

  bool CopyAround(uintptr_t address) {
    start_ = AlignDown(address, copy_->size());
    shift_ = reinterpret_cast<uintptr_t>(copy_->data()) - start_;
    const bool copied = CopyIfReadable(start_, copy_->data(), copy_->size());
    size_ = copied ? copy_->size() - sizeof address + 1 : 0;
    return copied;
  }

  // A word that starts in this range is readable.
  uintptr_t start_;
  size_t size_;
  uintptr_t shift_ = 0;
  Copy* copy_ = nullptr;
};

}  // namespace tally
