#include "lib/base/assertions.h"

#ifdef _GLIBCXX_ASSERTIONS

#include <cstdlib>

#include "lib/base/log.h"

void tally_assertion_failed(const char* file, int line, const char* function,
                            const char* condition) {
  // Some releases leave the texts out.
  if (file != nullptr && function != nullptr && condition != nullptr) {
    tally::LogLine() << file << ':' << line << ": " << function << ": Assertion '" << condition
                     << "' failed.";
  }
  std::abort();
}

#endif
