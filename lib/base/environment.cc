#include "lib/base/environment.h"

#include <strings.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "lib/base/arena.h"
#include "lib/base/log.h"

namespace tally {

const char* GetVariable(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with(name) && (*entry)[name.size()] == '=') return *entry + name.size() + 1;
  }
  return nullptr;
}

// setenv would call malloc, and shells replace it with one that is not ready this early.
void AddVariable(const char* entry) {
  if (GetVariable({entry, std::string_view(entry).find('=')}) != nullptr) return;
  size_t count = 0;
  while (environ != nullptr && environ[count] != nullptr) ++count;
  char** longer = NewArrayForever<char*>(count + 2);
  if (longer == nullptr) return;
  std::copy_n(environ, count, longer);
  longer[count] = const_cast<char*>(entry);
  environ = longer;
}

std::string_view GetTrimmedVariable(std::string_view name) {
  constexpr std::string_view kSpace = " \t\r\n";
  const char* value = GetVariable(name);
  std::string_view text = value != nullptr ? value : "";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  text.remove_suffix(text.size() - (text.find_last_not_of(kSpace) + 1));
  return text;
}

bool VariableIs(std::string_view name, std::string_view word) {
  const std::string_view value = GetTrimmedVariable(name);
  return value.size() == word.size() && strncasecmp(value.data(), word.data(), word.size()) == 0;
}

std::optional<int64_t> GetInteger(std::string_view name) {
  return ParseInteger(GetTrimmedVariable(name));
}

std::optional<double> GetDecimal(std::string_view name) {
  return ParseDecimal(GetTrimmedVariable(name));
}

bool GetBoolean(std::string_view name, bool if_unset) {
  if (GetVariable(name) == nullptr) return if_unset;
  const std::string_view text = GetTrimmedVariable(name);
  return text.empty() || text.find_first_of("tTyY1") == 0;
}

void WarnOfIgnored(std::string_view name, std::string_view expected) {
  const std::string_view value = GetTrimmedVariable(name);
  if (value.empty()) return;
  LogLine() << "tallyprof: ignoring " << name << '=' << value << ", which is not " << expected;
}

int64_t GetAtLeast(std::string_view name, int64_t least, int64_t if_unset) {
  if (const auto value = GetInteger(name); value && *value >= least) return *value;
  WarnOfIgnored(name,
                (FixedText<64>() << "a plain decimal number of " << least << " or more").view());
  return if_unset;
}

int SignalFromEnvironment(const char* variable) {
  const std::string_view value = GetTrimmedVariable(variable);
  if (value.empty()) return 0;
  const int64_t number = ParseInteger(value).value_or(0);
  const bool reserved_by_glibc = number >= __SIGRTMIN && number < SIGRTMIN;
  if (number < 1 || number >= NSIG || number == SIGKILL || number == SIGSTOP || reserved_by_glibc) {
    LogLine() << "Signal number " << value << " is invalid";
    std::abort();
  }
  return static_cast<int>(number);
}

bool IsPrivileged() { return getuid() != geteuid() || getauxval(AT_SECURE) != 0; }

}  // namespace tally
