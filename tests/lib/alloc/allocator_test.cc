#include "tests/support/catch.h"
#include "tests/support/sandbox.h"

namespace tally::test {
namespace {

const std::string kPrograms = "$TALLY_SOURCE/tests/lib/alloc/programs/";

// Built once, for all the tests that use it.
const Sandbox& Scenarios() {
  static const Sandbox sandbox;
  if (!sandbox.Has("scenarios")) {
    sandbox.Must("g++ -std=c++20 -O1 " + kPrograms +
                 "scenarios.cc -o scenarios -ltcmalloc_minimal");
  }
  return sandbox;
}

void CheckScenario(const std::string& name, const std::string& before = "") {
  CHECK(Scenarios().Must(before + " ./scenarios " + name) == "ok\n");
}

TEST_CASE("random operations on several threads agree with a model", "[alloc]") {
  const Sandbox sandbox;
  sandbox.Must("g++ -std=c++20 -O2 " + kPrograms + "model.cc -o model -ltcmalloc");
  for (const char* command :
       {"./model 1 1 200000", "./model 2 4 100000", "./model 3 32 10000",
        "TCMALLOC_AGGRESSIVE_DECOMMIT=1 ./model 4 4 30000",
        "TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES=0 ./model 5 4 50000",
        "TCMALLOC_RELEASE_RATE=200 TCMALLOC_HUGE_PAGES=0 ./model 6 4 50000"}) {
    CHECK(sandbox.Must(command) == "ok\n");
  }
}

TEST_CASE("the model test runs clean under ThreadSanitizer", "[alloc]") {
  const Sandbox sandbox;
  sandbox.Must(
      "printf '%s\\n' $TALLY_SOURCE/lib/alloc/*.cc " + kPrograms +
      "model.cc "
      "$TALLY_SOURCE/lib/base/lock.cc | "
      "xargs -P2 -n4 g++ -c -std=c++20 -O1 -g1 -fsanitize=thread -DTALLY_KEEP_SYSTEM_MALLOC "
      "-I$TALLY_SOURCE && g++ -fsanitize=thread *.o $TALLY_BUILD/lib/.libs/libbase.a -o model");

  // Without address randomisation, which leaves the sanitizer too little room on some kernels.
  const Result result = sandbox.Run("TCMALLOC_RELEASE_RATE=50 setarch -R ./model 7 6 12000");
  CHECK(result.err.empty());
  CHECK(result.out == "ok\n");
}

TEST_CASE("a cached block serves only an alignment that it has", "[alloc]") {
  CheckScenario("alignments");
}

TEST_CASE("the allocator survives a process's awkward moments", "[alloc]") {
  SECTION("fork while threads allocate, with fork handlers that allocate") {
    CheckScenario("fork");
  }
  SECTION("thread destructors that allocate") { CheckScenario("thread-destructors"); }
}

TEST_CASE("running out of memory is an error that the program outlives", "[alloc]") {
  SECTION("of address space") { CheckScenario("exhaustion", "ulimit -v 204800;"); }
  SECTION("under the heap limit") { CheckScenario("exhaustion", "TCMALLOC_HEAP_LIMIT_MB=200"); }
  SECTION("scattered free space still serves a large block") {
    CheckScenario("fragmented-address-space", "ulimit -v 220000;");
  }
}

TEST_CASE("free memory goes back to the system", "[alloc]") {
  SECTION("unasked, under the lightest use") { CheckScenario("release-unasked"); }
  SECTION("only when asked, at a rate of 0") {
    CheckScenario("release-only-when-asked", "TCMALLOC_RELEASE_RATE=$'0.0\\r'");
  }
  SECTION("at once") { CheckScenario("release-at-once", "TCMALLOC_AGGRESSIVE_DECOMMIT=true"); }
  SECTION("at malloc_trim") { CheckScenario("trim"); }
  SECTION("with the addresses of a huge block") { CheckScenario("freed-addresses"); }
  SECTION("with all addresses, under a limit on those") {
    CheckScenario("freed-addresses-under-limit", "ulimit -v 409600;");
  }
  SECTION("never") { CheckScenario("release-never", "TCMALLOC_DISABLE_MEMORY_RELEASE=1"); }
}

TEST_CASE("memory is used sparingly", "[alloc]") {
  SECTION("what ended threads leave is reused") { CheckScenario("ended-threads"); }
  SECTION("calloc writes only to memory that may not be zero") { CheckScenario("calloc"); }
  SECTION("realloc grows and shrinks a large block in place") { CheckScenario("realloc-in-place"); }
  SECTION("realloc never holds a huge block twice") { CheckScenario("realloc-huge"); }
  SECTION("nor one that is several mappings") { CheckScenario("realloc-huge-in-pieces"); }
  SECTION("sparse tables stay so") { CheckScenario("sparse-tables"); }
  SECTION("room to grow is bounded") { CheckScenario("many-growing-blocks"); }
  SECTION("untouched parts of large blocks cost nothing") { CheckScenario("barely-used-blocks"); }
  SECTION("thread caches keep to their limit") {
    CheckScenario("cache-limit", "TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES=1048576");
  }
}

TEST_CASE("a bad free is reported with its cause", "[alloc]") {
  const auto [name, cause] = GENERATE(table<std::string, std::string>({
      {"free-stack", "it is not in the heap"},
      {"free-global", "it is not in the heap"},
      {"free-junk", "it is not in the heap"},
      {"free-far-alias", "it is not in the heap"},
      {"free-misaligned", "it is not the start of a block"},
      {"free-inside-small", "it is not the start of a block"},
      {"free-inside-large", "it is not the start of a block"},
      {"free-small-twice", "it was freed twice"},
      {"free-twice-apart", "it was freed twice"},
      {"free-large-twice", "that memory is not in use"},
  }));
  CAPTURE(name);
  const Result result = Scenarios().Run("exec ./scenarios " + name);
  CHECK(result.status == 134);
  CHECK_THAT(result.err, Contains("Attempt to free invalid pointer 0x") && Contains(cause));
}

TEST_CASE("the environment turns reports on", "[alloc]") {
  const auto errors = [](const std::string& variable) {
    return Scenarios().Run(variable + " ./scenarios realloc-in-place").err;
  };
  CHECK(errors("").empty());
  CHECK_THAT(errors("MALLOCSTATS="), Contains(" MiB) Bytes in use by application\n"));
  CHECK_THAT(errors("TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD=500000000"),
             Matches("tcmalloc: large alloc 1048576000 bytes == 0x\\w+ @ 0x\\w+\n"));
  CHECK_THAT(errors("TCMALLOC_HEAP_LIMIT_MB=1G"), Contains("ignoring TCMALLOC_HEAP_LIMIT_MB=1G"));
}

}  // namespace
}  // namespace tally::test
