// The heap tools on real programs, with Valgrind as the reference.
#include <sstream>

#include "tests/support/catch.h"
#include "tests/support/report.h"
#include "tests/support/sandbox.h"

namespace tally::test {
namespace {

const std::string kChecked =
    "HEAPCHECK=normal HEAP_CHECK_DUMP_DIRECTORY=. LD_PRELOAD=libtcmalloc.so.4 ";

TEST_CASE("the workloads have Valgrind's totals, and no leak but a planted one", "[leak]") {
  struct Workload {
    std::string source;
    std::string build;
    std::string planting;  // For sed.
    std::string verdict;
  };
  const Workload workload = GENERATE(values<Workload>({
      {"duk.c",
       "gcc -I/usr/share/duktape duk.c /usr/share/duktape/duktape.c -lm -Wl,--no-as-needed "
       "-lstdc++",
       "s/duk_destroy_heap(ctx);/if (argc > 2) duk_alloc(ctx, 4321); &/", "4321 bytes in 1 "},
      {"json.cc", "g++ json.cc",
       "s/const std::string text/if (argc > 2) new json(rows[0][\"name\"]); &/", "48 bytes in 2 "},
  }));
  const Sandbox sandbox;
  sandbox.Must("sed '" + workload.planting + "' $TALLY_SOURCE/tools/bench/workloads/" +
               workload.source + " >" + workload.source + " && " + workload.build + " -w");

  int64_t objects = 0;
  int64_t bytes = 0;
  std::istringstream(
      sandbox.Must("valgrind --undef-value-errors=no ./a.out 1 2>&1 | tr -d , | "
                   "awk '/total heap usage/ { print $5, $9 }'")) >>
      objects >> bytes;
  CHECK_THAT(sandbox.Must(kChecked + "HEAPPROFILE=hp ./a.out 1 2>&1"), Contains("No leaks found"));

  // The checker makes a few small blocks of its own at start-up.
  CHECK(Report(sandbox, "--alloc_objects a.out hp.0001.heap").total == Approx(objects).margin(2));
  CHECK(Report(sandbox, "--alloc_space a.out hp.0001.heap").total == Approx(bytes).margin(64));

  const Result planted = sandbox.Run(kChecked + "./a.out 1 planted");
  CHECK(planted.status == 1);
  CHECK_THAT(planted.err, Contains("detected leaks of " + workload.verdict));
}

// Most releases have none, but git 2.30 loses a block.
TEST_CASE("sqlite3 and git have no leaks but those that Valgrind finds", "[leak]") {
  const std::string command = GENERATE(
      "sqlite3 db 'create table t as select value, hex(randomblob(99)) from generate_series(1, "
      "9999); select count(*) from t'",
      "git status --short");
  const Sandbox sandbox;
  const std::string verdict = sandbox.Must("git init -q && valgrind --undef-value-errors=no " +
                                           command + R"( 2>&1 | tr -d , | awk '
        /(definitely|indirectly) lost:/ { bytes += $4; blocks += $7 }
        END { printf blocks ? "leaks of %d bytes in %d objects" : "No leaks found", bytes, blocks }')");
  const Result result = sandbox.Run("rm -f db; " + kChecked + command);
  CHECK_THAT(result.err, Contains(verdict));
  CHECK(result.status == (verdict == "No leaks found" ? 0 : 1));
}

}  // namespace
}  // namespace tally::test
