// patterns NAME [SECONDS]: runs one allocation pattern, with whichever malloc is preloaded, for at
// most so much CPU time. The names `serial` and `threaded` list the patterns.
#include <sys/time.h>

#include <csignal>
#include <cstdio>
#include <string_view>

#include "common.h"

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  if (name == "serial" || name == "threaded") {
    for (const Pattern& pattern : name == "serial" ? SerialPatterns() : ThreadedPatterns()) {
      std::puts(pattern.name);
    }
    return 0;
  }
  std::signal(SIGPROF, [](int) { std::_Exit(0); });
  const itimerval limit = {{}, {argc > 2 ? std::strtol(argv[2], nullptr, 10) : 0, 0}};
  setitimer(ITIMER_PROF, &limit, nullptr);
  for (const auto& patterns : {SerialPatterns(), ThreadedPatterns()}) {
    for (const Pattern& pattern : patterns) {
      if (name == pattern.name) return pattern.run(), 0;
    }
  }
  std::fprintf(stderr, "usage: patterns serial|threaded|NAME [SECONDS]\n");
  return 2;
}
