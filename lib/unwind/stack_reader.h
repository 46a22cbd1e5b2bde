#pragma once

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

  bool Read(uintptr_t address, uintptr_t& value) {
    if (address - start_ >= size_ && !MoveTo(address)) [[unlikely]] {
      return false;
    }
    __builtin_memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return true;
  }

 private:
  [[gnu::noinline]] bool MoveTo(uintptr_t address) {
    if (address % sizeof address != 0 || !IsReadable(address)) return false;
    start_ = AlignDown(address, PageSize());
    size_ = PageSize() - sizeof address + 1;
    return true;
  }

  // A word that starts in this range is readable.
  uintptr_t start_;
  size_t size_;
};

}  // namespace tally
