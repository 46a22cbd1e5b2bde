// Small helpers for text and paths.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tally::pprof {

inline bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Editors put it before text.
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Removes `prefix` from `text` if it is there.
inline bool Consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view Trim(std::string_view text);
std::string Lower(std::string_view text);

// Remove and return what precedes `separator`; the next line, without LF or CRLF; the next word.
std::string_view TakeUntil(std::string_view& text, char separator);
std::string_view TakeLine(std::string_view& text);
std::string_view TakeWord(std::string_view& text);

// The non-empty parts between separators.
std::vector<std::string> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);

// The value of an environment variable; empty if it is not set.
std::string_view Variable(const char* name);

// `text` as one word of a command that is printed for the user's shell.
std::string ShellWord(std::string_view text);

// The number that is the whole of `text`.
template <typename Number, typename... Base>
std::optional<Number> Parse(std::string_view text, Base... base) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// GCC 10 has no from_chars for it.
template <>
std::optional<double> Parse(std::string_view text);

// With or without 0x.
std::optional<uint64_t> ParseHex(std::string_view text);

}  // namespace tally::pprof
