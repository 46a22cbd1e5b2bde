// The numbers and pointers of DWARF, read from memory. Async-signal-safe.
#pragma once

#include <cstdint>
#include <cstring>

namespace tally::dwarf {

// A cursor within fixed bounds. Past them it reads zeros and stays failed.
class Reader {
 public:
  Reader(uintptr_t start, uintptr_t end) : start_(start), at_(start), end_(end) {}

  bool ok() const { return at_ >= start_ && at_ <= end_; }
  bool done() const { return !ok() || at_ == end_; }
  uintptr_t position() const { return at_; }
  void Fail() { at_ = 0; }

  Reader At(uintptr_t position) const {
    Reader moved = *this;
    moved.at_ = position;
    return moved;
  }

  // Splits off the next `size` bytes.
  Reader Take(uint64_t size) {
    if (!ok() || size > end_ - at_) {
      Fail();
      return *this;
    }
    at_ += size;
    return {at_ - size, at_};
  }

  template <typename T>
  T Fixed() {
    T value = 0;
    const Reader bytes = Take(sizeof value);
    if (ok()) std::memcpy(&value, reinterpret_cast<const void*>(bytes.at_), sizeof value);
    return value;
  }
  uint8_t Byte() { return Fixed<uint8_t>(); }
  uint64_t Unsigned() { return Leb128(false); }
  int64_t Signed() { return static_cast<int64_t>(Leb128(true)); }

  uintptr_t Pointer(uint8_t encoding) {
    const uintptr_t base = (encoding & 0x70) == kPcRelative ? at_ : 0;
    switch (encoding & 0x0f) {
      case 0x01:
        return base + Unsigned();
      case 0x02:
        return base + Fixed<uint16_t>();
      case 0x03:
        return base + Fixed<uint32_t>();
      case 0x09:
        return base + Signed();
      case 0x0a:
        return base + Fixed<int16_t>();
      case 0x0b:
        return base + Fixed<int32_t>();
      default:
        return base + Fixed<uint64_t>();
    }
  }

 private:
  static constexpr uint8_t kPcRelative = 0x10;  // DW_EH_PE_pcrel

  uint64_t Leb128(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
      const uint8_t byte = Byte();
      value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift < 64) value |= ~uint64_t{0} << shift;
      break;
    }
    return value;
  }

  uintptr_t start_;
  uintptr_t at_;
  uintptr_t end_;
};

}  // namespace tally::dwarf
