// Programs that take their environment into their own hands.
#include "tests/support/catch.h"
#include "tests/support/report.h"

namespace tally::test {
namespace {

TEST_CASE("a bash script runs under each library and the launcher", "[transparency]") {
  const Sandbox sandbox;
  sandbox.Write("hello", "#!/bin/bash\necho hello\n");
  sandbox.Must("chmod +x hello");
  for (const std::string words :
       {"LD_PRELOAD=libprofiler.so CPUPROFILE=p", "LD_PRELOAD=libtcmalloc.so HEAPPROFILE=h",
        "tallyprof --", "tallyprof --heap --"}) {
    CHECK(sandbox.Must(words + " ./hello") == "hello\n");
  }
}

TEST_CASE("a program may write over its arguments and environment", "[transparency]") {
  const Sandbox sandbox;
  sandbox.Must("gcc -w -g $TALLY_SOURCE/tests/transparency/programs/title.c -o title");
  const auto run = [&](const std::string& settings, const std::string& argument = "") {
    const Result result = sandbox.Run("env LD_PRELOAD=libtcmalloc_and_profiler.so " + settings +
                                      " ./title " + argument);
    CHECK(result.out == "auxiliary vector found\ntitle set\n");
    return result.err;
  };

  SECTION("profiles keep their names") {
    run("CPUPROFILE=cpu HEAPPROFILE=heap");
    CHECK_FALSE(sandbox.Read("cpu").empty());
    CHECK(Report(sandbox, "heap.0001.heap").Flat("main") == 10 << 20);
  }
  SECTION("settings that are read later still hold") {
    CHECK_THAT(run("MALLOCSTATS=1 HEAP_PROFILE_INUSE_INTERVAL=4000000", "late"),
               Contains("MB currently in use") && Contains("Bytes in use by application"));
  }
  SECTION("the file of leaks is named after the program") {
    run("HEAPCHECK=normal HEAP_CHECK_DUMP_DIRECTORY=.");
    sandbox.Must("test -s title.*.heap");
  }
}

}  // namespace
}  // namespace tally::test
