#include "lib/base/parse.h"

#include <algorithm>
#include <charconv>

namespace tally {

std::optional<int64_t> ParseInteger(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

// strtod depends on the locale, and from_chars for doubles needs libstdc++.
std::optional<double> ParseDecimal(std::string_view text) {
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  double digits = 0;
  double divisor = 1;
  bool after_point = false;
  for (const char letter : text) {
    if (letter == '.' && !after_point) {
      after_point = true;
      continue;
    }
    if (letter < '0' || letter > '9') return std::nullopt;
    digits = digits * 10 + (letter - '0');
    if (after_point) divisor *= 10;
  }
  if (text.size() == (after_point ? 1 : 0)) return std::nullopt;
  return sign * digits / divisor;
}

// In base 16, from_chars has a table that every library would export.
uintptr_t ParseHex(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  if (text.starts_with("0x")) text.remove_prefix(2);
  uintptr_t value = 0;
  for (const char letter : text) {
    const size_t digit = kDigits.find(letter);
    if (digit == std::string_view::npos) break;
    value = value * kDigits.size() + digit;
  }
  return value;
}

std::string_view TakeWord(std::string_view& text, char separator) {
  const std::string_view word(text.data(), std::min(text.find(separator), text.size()));
  text.remove_prefix(std::min(text.find_first_not_of(separator, word.size()), text.size()));
  return word;
}

}  // namespace tally
