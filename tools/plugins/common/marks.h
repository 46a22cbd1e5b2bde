// The texts of the marks that a plugin puts into code before it is optimised. Each says all that
// the table will need, so marks may be copied, inlined and stored for link-time optimisation.
#pragma once

#include <string>
#include <string_view>

namespace tally::plugins {

struct SourceLine {
  std::string_view file;
  unsigned line = 0;
};

struct FunctionMark {
  static FunctionMark From(std::string_view text);
  std::string Text() const;

  std::string_view symbol;
  SourceLine start;
};

struct CallMark {
  static CallMark From(std::string_view text);
  std::string Text() const;

  std::string_view caller;  // The text of a FunctionMark.
  SourceLine place;
};

// In place of a CallMark's text.
inline constexpr std::string_view kUnknownCall = "?";
inline constexpr std::string_view kTransparentCall = "-";
inline constexpr std::string_view kInnerCall = "=";

inline bool IsCallMark(std::string_view text) { return text.size() > 1; }

// Whether the symbols are two variants of one constructor or destructor, of which compilers make
// one call the other. That is no call in the source.
bool IsInnerCall(std::string_view caller, std::string_view callee);

// Without "." and "..". `folder` is the one that a relative `file` is in.
std::string WholePath(std::string_view folder, std::string_view file);

}  // namespace tally::plugins
