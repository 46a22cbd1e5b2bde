#include "tools/plugins/common/marks.h"

#include <charconv>
#include <filesystem>

namespace tally::plugins {
namespace {

constexpr char kSeparator = '\x1f';

std::string Join(std::string_view head, const SourceLine& place) {
  std::string text(head);
  return text.append(1, kSeparator).append(place.file) + kSeparator + std::to_string(place.line);
}

std::string_view TakeLastField(std::string_view& text) {
  const size_t at = text.rfind(kSeparator);
  const std::string_view field = text.substr(at + 1);
  text = text.substr(0, at);
  return field;
}

SourceLine TakePlace(std::string_view& text) {
  SourceLine place;
  const std::string_view line = TakeLastField(text);
  std::from_chars(line.data(), line.data() + line.size(), place.line);
  place.file = TakeLastField(text);
  return place;
}

}  // namespace

FunctionMark FunctionMark::From(std::string_view text) {
  const SourceLine start = TakePlace(text);
  return {text, start};
}

std::string FunctionMark::Text() const { return Join(symbol, start); }

CallMark CallMark::From(std::string_view text) {
  const SourceLine place = TakePlace(text);
  return {text, place};
}

std::string CallMark::Text() const { return Join(caller, place); }

std::string WholePath(std::string_view folder, std::string_view file) {
  return (std::filesystem::path(folder) / file).lexically_normal();
}

}  // namespace tally::plugins
