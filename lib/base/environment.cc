#include "lib/base/environment.h"

#include <strings.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <span>

#include "lib/base/arena.h"
#include "lib/base/log.h"
#include "lib/base/range.h"

namespace tally {
namespace {

constexpr unsigned long kAuxiliaryTypes = 64;

struct KeptEntry {
  const char* original;
  const char* copy;
  const KeptEntry* next;
};

constinit const KeptEntry* kept_entries = nullptr;
constinit FixedText<128> program_name;

const char* ValueIn(const char* entry, std::string_view name) {
  const bool matches = std::string_view(entry).starts_with(name) && entry[name.size()] == '=';
  return matches ? entry + name.size() + 1 : nullptr;
}

std::span<char*> Entries() {
  size_t count = 0;
  while (environ != nullptr && environ[count] != nullptr) ++count;
  return {environ, count};
}

void WriteAuxiliaryVector(unsigned long* out) {
  const KeepErrno keep_errno;
  for (unsigned long type = 1; type < kAuxiliaryTypes; ++type) {
    errno = 0;
    const unsigned long value = getauxval(type);
    if (errno != 0) continue;
    *out++ = type;
    *out++ = value;
  }
}

}  // namespace

const char* GetVariable(std::string_view name) {
  for (const char* entry : Entries()) {
    if (const char* value = ValueIn(entry, name)) return value;
  }
  // One that is gone, but whose bytes are as they were, has been unset on purpose.
  for (const KeptEntry* kept = kept_entries; kept != nullptr; kept = kept->next) {
    const char* value = ValueIn(kept->copy, name);
    if (value != nullptr && ValueIn(kept->original, name) == nullptr) return value;
  }
  return nullptr;
}

// setenv would call malloc, and shells replace it with one that is not ready this early.
//
// Programs count on the kernel's layout. Shells write into the strings, servers take the last one
// for the end of the room for their title, and run-times look for the auxiliary vector behind the
// array.
void AddVariable(std::string_view entry) {
  if (GetVariable({entry.data(), entry.find('=')}) != nullptr) return;
  const std::span<char*> entries = Entries();
  const size_t count = entries.size();
  char** longer = NewArrayForever<char*>(count + 2 + 2 * kAuxiliaryTypes);
  char* copy = const_cast<char*>(CopyForever(entry));
  if (longer == nullptr || copy == nullptr) return;
  *std::copy(entries.begin(), entries.end(), longer) = copy;
  if (count > 0) std::swap(longer[count - 1], longer[count]);
  WriteAuxiliaryVector(reinterpret_cast<unsigned long*>(longer + count + 2));
  environ = longer;
}

void KeepFromTitle(std::initializer_list<std::string_view> prefixes) {
  program_name << program_invocation_short_name;
  // Only the kernel's strings, which lie between these two, are sure to stay readable.
  const Range given = {getauxval(AT_RANDOM), getauxval(AT_EXECFN)};
  for (const char* entry : Entries()) {
    const auto begins_entry = [&](auto start) {
      return std::string_view(entry).starts_with(start);
    };
    if (!given.Contains(reinterpret_cast<uintptr_t>(entry)) ||
        std::none_of(prefixes.begin(), prefixes.end(), begins_entry)) {
      continue;
    }
    const auto* kept = NewForever<KeptEntry>(entry, CopyForever(entry), kept_entries);
    if (kept != nullptr && kept->copy != nullptr) kept_entries = kept;
  }
}

std::string_view ProgramName() { return program_name.view(); }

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
