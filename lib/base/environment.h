// Settings from the environment. Reading is async-signal-safe.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "lib/base/parse.h"

namespace tally {

// The variable's value, or null. Reads `environ` itself, since programs replace getenv.
const char* GetVariable(std::string_view name);

// The value without the white space around it, such as the CR of a file saved on Windows.
std::string_view GetTrimmedVariable(std::string_view name);

// Whether the value is `word`, in any letter case.
bool VariableIs(std::string_view name, std::string_view word);

// Adds "NAME=VALUE", unless NAME is set. Call it at start-up only.
void AddVariable(std::string_view entry);

// Servers write their title over their arguments and environment. After this, the variables whose
// names begin so can still be read. Call it once, at start-up.
void KeepFromTitle(std::initializer_list<std::string_view> prefixes);

// Without its folder, as it was at KeepFromTitle.
std::string_view ProgramName();

// A plain decimal number, or nothing if the variable is unset or holds anything else.
std::optional<int64_t> GetInteger(std::string_view name);

// As GetInteger, for a number that may have a fraction ("0.5").
std::optional<double> GetDecimal(std::string_view name);

// True if the value is empty or begins with one of "tTyY1", as in gperftools.
bool GetBoolean(std::string_view name, bool if_unset);

// Tells the user that the variable's value, if it has one, is not what is `expected`.
void WarnOfIgnored(std::string_view name, std::string_view expected);

// The variable's number, or `if_unset`. Warns of anything but a number of `least` or more.
int64_t GetAtLeast(std::string_view name, int64_t least, int64_t if_unset);

// The signal that `variable` names, or 0 if it is unset. Aborts if it holds anything else.
int SignalFromEnvironment(const char* variable);

// True in a setuid or setgid program, which must not write where its environment says.
bool IsPrivileged();

}  // namespace tally
