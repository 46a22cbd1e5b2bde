#include "tools/plugins/common/marks.h"

#include <cxxabi.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <memory>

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

bool IsInnerCall(std::string_view caller, std::string_view callee) {
  if (caller.size() != callee.size() || caller == callee) return false;
  const size_t at =
      std::mismatch(caller.begin(), caller.end(), callee.begin()).first - caller.begin();
  if (caller[at] == '0' || caller.substr(at + 1) != callee.substr(at + 1)) return false;
  const auto demangle = [](std::string_view symbol) {
    const std::unique_ptr<char, void (*)(void*)> name(
        __cxxabiv1::__cxa_demangle(std::string(symbol).c_str(), nullptr, nullptr, nullptr), free);
    return std::string(name != nullptr ? name.get() : symbol);
  };
  return demangle(caller) == demangle(callee);
}

std::string WholePath(std::string_view folder, std::string_view file) {
  return (std::filesystem::path(folder) / file).lexically_normal();
}

}  // namespace tally::plugins
