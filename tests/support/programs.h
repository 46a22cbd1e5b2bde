// Small programs for tests to profile.
#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "tests/support/report.h"
#include "tests/support/sandbox.h"

namespace tally::test {

inline const std::string kHooks = " -finstrument-functions ";
inline const std::string kFastCounts =
    " -O2 -finstrument-functions -include tallyprof/fast_counts.h ";

// Writes `code` to `name`, behind the usual headers and tests/cases/common.h.
inline void WriteProgram(const Sandbox& sandbox, const std::string& name, const std::string& code) {
  std::string text = "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n";
  for (const char* header : {"dlfcn", "errno", "fcntl", "gperftools/profiler", "pthread", "setjmp",
                             "signal", "string", "sys/resource", "sys/wait", "unistd"}) {
    text += std::string("#include <") + header + ".h>\n";
  }
  sandbox.Write(name, text + "#include \"" + (SourceRoot() / "tests/cases/common.h").string() +
                          "\"\nUNUSED NOINLINE static void leaf(void) { KEEP(0); }\n" + code +
                          "\n");
}

// Builds such a C program as a.out, with libprofiler.
inline void BuildProgram(const Sandbox& sandbox, const std::string& code,
                         const std::string& flags = kHooks) {
  WriteProgram(sandbox, "main.c", code);
  sandbox.Must("gcc -g main.c " + flags + " -lprofiler");
}

inline std::vector<int64_t> NumbersIn(const std::string& text) {
  std::vector<int64_t> numbers;
  std::istringstream words(text);
  for (int64_t number; words >> number;) numbers.push_back(number);
  return numbers;
}

}  // namespace tally::test
