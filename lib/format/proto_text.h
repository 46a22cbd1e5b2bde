// The strings of profile.proto must be UTF-8, which a path or a thread's name need not be.
//
// A byte B that is no part of a character is written as the private character U+EF00 + B. So are
// the bytes of those characters themselves, so that a reader gets the very same bytes back.
#pragma once

#include <cstddef>
#include <string_view>

namespace tally::proto {

// Whether `text` begins with one of U+EF80 to U+EFFF.
constexpr bool StartsWithEscape(std::string_view text) {
  return text.size() >= 3 && text[0] == '\xee' && (text[1] & 0xfe) == 0xbe &&
         (text[2] & 0xc0) == 0x80;
}

constexpr char EscapedByte(std::string_view escape) {
  return static_cast<char>((escape[1] & 3) << 6 | (escape[2] & 0x3f));
}

// Of the character that `text` begins with, or 0 if its first byte must be escaped.
constexpr size_t CharacterLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || length > text.size() || StartsWithEscape(text)) return 0;
  char32_t code = lead & 0x7f >> length;
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  const bool is_overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return is_overlong || is_surrogate || code > 0x10ffff ? 0 : length;
}

// Hands `take` the escaped text, piece by piece. Async-signal-safe.
template <typename Take>
void Escape(std::string_view text, Take take) {
  for (size_t at = 0; at < text.size();) {
    const size_t length = CharacterLength({text.data() + at, text.size() - at});
    at += length;
    if (length != 0) continue;
    const char escape[] = {'\xee', static_cast<char>(0xbc | (text[at] >> 6 & 3)),
                           static_cast<char>(0x80 | (text[at] & 0x3f))};
    take(std::string_view(text.data(), at));
    take(std::string_view(escape, sizeof escape));
    text.remove_prefix(at + 1);
    at = 0;
  }
  take(text);
}

}  // namespace tally::proto
