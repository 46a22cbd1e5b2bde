#pragma once

#include <cstddef>
#include <cstdint>

namespace tally {

// Ends pages of ours that gather stale copies of the program's pointers, such as a signal stack.
// The leak checker, which may be in another library, finds the mark and leaves those pages out.
class ScratchMark {
 public:
  // The range is whole pages. Returns how many of its bytes remain for use.
  static size_t Place(void* start, size_t bytes) {
    auto* mark = reinterpret_cast<ScratchMark*>(static_cast<char*>(start) + bytes) - 1;
    mark->seal_ = mark->Seal();
    mark->bytes_ = bytes;
    return bytes - sizeof *mark;
  }

  // The size of the marked range that ends with this readable page, or 0.
  static size_t BytesUpTo(uintptr_t page_end) {
    const auto* mark = reinterpret_cast<const ScratchMark*>(page_end) - 1;
    return mark->seal_ == mark->Seal() ? mark->bytes_ : 0;
  }

 private:
  uintptr_t Seal() const { return reinterpret_cast<uintptr_t>(this) ^ 0x74616c6c7970726f; }

  uintptr_t seal_;
  size_t bytes_;
};

}  // namespace tally
