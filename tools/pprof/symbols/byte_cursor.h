// Reads the numbers and strings of debug sections.
#pragma once

#include <cstdint>
#include <string_view>

#include "tools/pprof/base/strings.h"

namespace tally::pprof {

// Past the end, everything reads as zero.
class ByteCursor {
 public:
  ByteCursor(std::string_view bytes, bool is_big_endian)
      : rest_(bytes), is_big_endian_(is_big_endian) {}

  bool empty() const { return rest_.empty(); }
  std::string_view Bytes(uint64_t count) {
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  ByteCursor Part(uint64_t count) { return {Bytes(count), is_big_endian_}; }
  std::string_view String() { return TakeUntil(rest_, '\0'); }
  uint8_t Byte() { return rest_.empty() ? 0 : Bytes(1).front(); }

  uint64_t Fixed(size_t size) {
    const std::string_view bytes = Bytes(size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size(); ++i) {
      value = value << 8 | static_cast<uint8_t>(bytes[is_big_endian_ ? i : bytes.size() - 1 - i]);
    }
    return value;
  }

  uint64_t Leb128(bool is_signed = false) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = Byte();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte >= 0x80) continue;
      return is_signed && byte >= 0x40 && shift < 57 ? value | ~uint64_t{0} << (shift + 7) : value;
    }
    return value;
  }

 private:
  std::string_view rest_;
  bool is_big_endian_;
};

}  // namespace tally::pprof
