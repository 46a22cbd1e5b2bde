#include "tools/pprof/base/strings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <sstream>

#include "tools/pprof/base/error.h"

namespace tally::pprof {
namespace {

bool IsSpace(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

}  // namespace

std::string_view Trim(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

std::string Lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

std::string_view TakeLine(std::string_view& text) {
  std::string_view line = TakeUntil(text, '\n');
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

std::string_view TakeWord(std::string_view& text) {
  const auto* begin = std::find_if_not(text.begin(), text.end(), IsSpace);
  const auto* end = std::find_if(begin, text.end(), IsSpace);
  text = {end, text.end()};
  return {begin, end};
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    if (const auto part = TakeUntil(text, separator); !part.empty()) parts.emplace_back(part);
  }
  return parts;
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string ShellWord(std::string_view text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || Contains("_-+=/.,:@", {&c, 1});
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : Printable(text)) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

template <>
std::optional<double> Parse(std::string_view text) {
  std::istringstream stream{std::string(text)};
  double value = 0;
  const bool is_whole = (stream >> std::noskipws >> value) && stream.eof();
  return is_whole && !text.starts_with('+') ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> ParseHex(std::string_view text) {
  if (!Consume(text, "0x")) Consume(text, "0X");
  return Parse<uint64_t>(text, 16);
}

}  // namespace tally::pprof
