// Text without stdio or malloc, so that it can be made inside a signal handler.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tally {

// As substr, which would need libstdc++ for its exception. `size` may be past the end.
inline std::string_view Before(std::string_view text, size_t size) {
  return {text.data(), std::min(size, text.size())};
}
inline std::string_view After(std::string_view text, size_t size) {
  text.remove_prefix(std::min(size, text.size()));
  return text;
}

// Lower-case hexadecimal without a prefix, padded with zeros to `width` digits.
struct Hex {
  uint64_t value;
  int width = 0;
};

// A pointer, as "0x" and its digits.
struct Address {
  const void* pointer;
};

// The digits of a number.
class Digits {
 public:
  Digits(uint64_t value, unsigned base, int width = 0, char padding = '0');
  std::string_view view() const { return {text_ + start_, sizeof text_ - start_}; }

 private:
  char text_[24];
  size_t start_ = sizeof text_;
};

// Gives `<<` for text and numbers to a class that has Append(std::string_view).
template <typename Sink>
class TextSink {
 public:
  Sink& operator<<(std::string_view text) {
    Sink& sink = static_cast<Sink&>(*this);
    sink.Append(text);
    return sink;
  }
  Sink& operator<<(char letter) { return *this << std::string_view(&letter, 1); }
  Sink& operator<<(const Digits& digits) { return *this << digits.view(); }
  Sink& operator<<(Hex number) { return *this << Digits(number.value, 16, number.width); }
  Sink& operator<<(Address address) {
    return *this << "0x" << Hex{reinterpret_cast<uintptr_t>(address.pointer)};
  }
  Sink& operator<<(std::unsigned_integral auto number) { return *this << Digits(number, 10); }
  Sink& operator<<(std::signed_integral auto number) {
    if (number < 0) *this << '-';
    const auto bits = static_cast<uint64_t>(number);
    return *this << Digits(number < 0 ? -bits : bits, 10);
  }
};

// A NUL-terminated string of fewer than `kCapacity` bytes. What does not fit is cut off.
template <size_t kCapacity>
class FixedText : public TextSink<FixedText<kCapacity>> {
 public:
  void Append(std::string_view text) {
    const size_t taken = std::min(text.size(), kCapacity - 1 - size_);
    std::copy_n(text.data(), taken, text_ + size_);
    Shorten(size_ + taken);
  }
  void Shorten(size_t size) {
    size_ = size;
    text_[size_] = '\0';
  }

  // True if the text may have been cut off.
  bool full() const { return size_ == kCapacity - 1; }
  size_t size() const { return size_; }
  const char* c_str() const { return text_; }
  std::string_view view() const { return {text_, size_}; }

 private:
  char text_[kCapacity] = {};
  size_t size_ = 0;
};

}  // namespace tally
