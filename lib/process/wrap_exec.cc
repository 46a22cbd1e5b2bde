// The exec family. glibc's members call each other privately, so each needs its own wrapper.
#include <alloca.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <string_view>

#include "lib/base/endings.h"
#include "lib/base/fork.h"
#include "lib/base/next_symbol.h"
#include "lib/base/output_name.h"
#include "lib/base/system.h"
#include "lib/process/signal_actions.h"
#include "lib/process/signal_mask.h"
#include "lib/process/wrapper.h"

// Only in the static C library.
extern "C" [[gnu::weak]] int __execvpe(const char*, char* const*, char* const*);

namespace tally {
namespace {

using Strings = char* const*;

int KernelExecFile(int file, Strings arguments, Strings variables) {
  return KernelExecAt(file, "", arguments, variables, AT_EMPTY_PATH);
}

constinit NextSymbol<decltype(KernelExec)> next_execve("execve", KernelExec);
constinit NextSymbol<decltype(KernelExec)> next_execvpe("execvpe", __execvpe);
constinit NextSymbol<decltype(KernelExecAt)> next_execveat("execveat", KernelExecAt);
constinit NextSymbol<decltype(KernelExecFile)> next_fexecve("fexecve", KernelExecFile);

bool Sets(std::span<char* const> variables, std::string_view start) {
  return std::any_of(variables.begin(), variables.end(),
                     [&](std::string_view entry) { return entry.starts_with(start); });
}

// Calls `exec` with the variables to use. A program that passes on CPUPROFILE in an environment of
// its own making must pass on CPUPROFILE_USE_PID too, or its successor would overwrite this file.
template <typename Function>
int WithProfileWritten(Strings variables, Function exec) {
  for (const auto& [if_set, entry] : InheritedSettings()) {
    size_t count = 0;
    while (variables != nullptr && variables[count] != nullptr) ++count;
    const std::string_view name(entry.data(), entry.find('=') + 1);
    if (!Sets({variables, count}, if_set) || Sets({variables, count}, name)) continue;
    auto** longer = static_cast<char**>(alloca((count + 2) * sizeof(char*)));
    longer[0] = const_cast<char*>(entry.data());
    std::copy_n(variables, count + 1, longer + 1);
    variables = longer;
  }
  Announce(Ending::kExec);
  signal_actions::BeforeExec();
  signal_mask::RevealToKernel();
  const int result = exec(variables);
  if (!InOwnProcess()) return result;
  const KeepErrno keep_errno;
  signal_actions::AfterFailedExec();
  signal_mask::OpenBehindMask(0);
  Announce(Ending::kFailedExec);
  return result;
}

int Exec(const char* path, Strings arguments, Strings variables) {
  const auto exec = [&](Strings chosen) { return next_execve.get()(path, arguments, chosen); };
  // A search of PATH by the program tries many files that do not exist.
  if (access(path, F_OK) != 0 && errno == ENOENT) return exec(variables);
  return WithProfileWritten(variables, exec);
}

int SearchAndExec(const char* file, Strings arguments, Strings variables) {
  return WithProfileWritten(
      variables, [&](Strings chosen) { return next_execvpe.get()(file, arguments, chosen); });
}

// `rest` holds the arguments after `first`, a null, and then the variables if `has_variables`.
int ExecList(decltype(Exec) exec, const char* path, const char* first, va_list rest,
             bool has_variables) {
  size_t count = 1;
  va_list counting;
  va_copy(counting, rest);
  for (const char* next = first; next != nullptr; next = va_arg(counting, char*)) ++count;
  va_end(counting);
  auto** arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t at = 1; at < count; ++at) arguments[at] = va_arg(rest, char*);
  return exec(path, arguments, has_variables ? va_arg(rest, Strings) : environ);
}

}  // namespace

void PrepareExecWrappers() {
  next_execve.get();
  next_execvpe.get();
  if (__GLIBC_PREREQ(2, 34)) next_execveat.get();  // A lookup that fails allocates.
  next_fexecve.get();
}

}  // namespace tally

using namespace tally;

TALLY_WRAPPER int execve(const char* path, Strings arguments, Strings variables) noexcept {
  return Exec(path, arguments, variables);
}

TALLY_WRAPPER int execv(const char* path, Strings arguments) noexcept {
  return Exec(path, arguments, environ);
}

TALLY_WRAPPER int execvpe(const char* file, Strings arguments, Strings variables) noexcept {
  return SearchAndExec(file, arguments, variables);
}

TALLY_WRAPPER int execvp(const char* file, Strings arguments) noexcept {
  return SearchAndExec(file, arguments, environ);
}

TALLY_WRAPPER int fexecve(int file, Strings arguments, Strings variables) noexcept {
  return WithProfileWritten(
      variables, [&](Strings chosen) { return next_fexecve.get()(file, arguments, chosen); });
}

TALLY_WRAPPER int execveat(int folder, const char* path, Strings arguments, Strings variables,
                           int flags) noexcept {
  return WithProfileWritten(variables, [&](Strings chosen) {
    return next_execveat.get()(folder, path, arguments, chosen, flags);
  });
}

TALLY_WRAPPER int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = ExecList(Exec, path, first, rest, false);
  va_end(rest);
  return result;
}

TALLY_WRAPPER int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = ExecList(Exec, path, first, rest, true);
  va_end(rest);
  return result;
}

TALLY_WRAPPER int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = ExecList(SearchAndExec, file, first, rest, false);
  va_end(rest);
  return result;
}
