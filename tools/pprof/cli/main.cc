#include <new>

#include "tools/pprof/base/error.h"
#include "tools/pprof/cli/outputs.h"
#include "tools/pprof/cli/session.h"

int main(int argc, char** argv) {
  using namespace tally::pprof;
  try {
    // Never destroyed: freeing the debug data piece by piece would only delay the exit.
    static Session& session = *new Session(ParseCommandLine({argv + 1, argv + argc}));
    return Run(session);
  } catch (const std::bad_alloc&) {
    std::fputs("pprof: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pprof: %s\n", error.what());
  }
  return 1;
}
