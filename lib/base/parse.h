// Words and numbers out of text, with no locale and no libstdc++. Async-signal-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tally {

// A plain decimal number, or nothing if `text` holds anything else.
std::optional<int64_t> ParseInteger(std::string_view text);

// The same, for a number that may have a fraction ("0.5").
std::optional<double> ParseDecimal(std::string_view text);

// With or without "0x"; 0 if it is no number.
uintptr_t ParseHex(std::string_view text);

// Removes the first word, and the separators after it.
std::string_view TakeWord(std::string_view& text, char separator = ' ');

}  // namespace tally
