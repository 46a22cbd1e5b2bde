// How pprof fails and warns. Every message is one line that names the cause.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace tally::pprof {

// Ends the command, or one command at the prompt, with status 1.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// `text` with control characters spelled as \xNN, so that it stays on its line and a terminal
// does not act on it.
std::string Printable(std::string_view text);

#if FMT_VERSION >= 80000
template <typename... Args>
using Format = fmt::format_string<Args...>;
#else
template <typename...>
using Format = fmt::string_view;
#endif

template <typename... Args>
[[noreturn]] void Fail(Format<Args...> format, Args&&... args) {
  throw Error(Printable(fmt::format(format, std::forward<Args>(args)...)));
}

// While one exists, the calling thread's warnings go into it, and not to standard error.
class HeldWarnings {
 public:
  HeldWarnings();
  HeldWarnings(const HeldWarnings&) = delete;
  HeldWarnings& operator=(const HeldWarnings&) = delete;
  ~HeldWarnings();

  const std::string& text() const { return text_; }

 private:
  mutable std::string text_;
};

// As a whole line, with nothing before it.
void PrintWarning(std::string_view text);

template <typename... Args>
void Warn(Format<Args...> format, Args&&... args) {
  PrintWarning("pprof: " + fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tally::pprof
