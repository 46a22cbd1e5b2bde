// patterns NAME: runs one allocation pattern, with whichever malloc is preloaded.
// Without a name, lists the patterns.
#include <cstdio>
#include <cstring>

#include "common.h"

int main(int argc, char** argv) {
  for (const auto& patterns : {SerialPatterns(), ThreadedPatterns()}) {
    for (const Pattern& pattern : patterns) {
      if (argc < 2) {
        std::puts(pattern.name);
      } else if (std::strcmp(argv[1], pattern.name) == 0) {
        pattern.run();
        return 0;
      }
    }
  }
  if (argc < 2) return 0;
  std::fprintf(stderr, "no pattern is named %s\n", argv[1]);
  return 2;
}
