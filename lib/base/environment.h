// Settings from the environment. Reading is async-signal-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tally {

// The variable's value, or null. Reads `environ` itself, since programs replace getenv.
const char* GetVariable(std::string_view name);

// The value without the white space around it, such as the CR of a file saved on Windows.
std::string_view GetTrimmedVariable(std::string_view name);

// A plain decimal number, or nothing if the variable is unset or holds anything else.
std::optional<int64_t> GetInteger(std::string_view name);

// As GetInteger, for a number that may have a fraction ("0.5").
std::optional<double> GetDecimal(std::string_view name);

// True if the value is empty or begins with one of "tTyY1", as in gperftools.
bool GetBoolean(std::string_view name, bool if_unset);

// True in a setuid or setgid program, which must not write where its environment says.
bool IsPrivileged();

}  // namespace tally
