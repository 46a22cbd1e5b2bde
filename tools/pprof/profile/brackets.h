// Steps over the parts of a demangled C++ name whose characters are not what they seem.
#pragma once

#include <cctype>
#include <string_view>

namespace tally::pprof {

constexpr std::string_view kAnonymous = "(anonymous namespace)::";

inline bool IsWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$';
}

// The length of an operator's name at text[at], such as `operator<<` or `operator()`; else 0.
// For `operator new` and conversions it covers the keyword alone.
size_t OperatorLength(std::string_view text, size_t at);

// The position after the bracket that closes the `<` or `(` at text[at].
size_t SkipGroup(std::string_view text, size_t at);

}  // namespace tally::pprof
