// Did this change add work?
#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "tests/tools/pprof/fixtures.h"

namespace tally::test {
namespace {

// A profile of each variant of one program: before.pb.gz and so on.
const Sandbox& Variants() {
  static const Sandbox sandbox;
  if (sandbox.Run("test -e before.pb.gz").status == 0) return sandbox;
  sandbox.Write("app.c", R"(
    int Equal(int a, int b) { return a == b; }
    int Hash(int n) { return n; }
    int Same(int a, int b) { return a == b; }
    void Log(void) {}
    void Find(int n) {
    #if defined faster
      Equal(Hash(n), n);
    #elif defined renamed
      for (int i = 0; i < 10; ++i) Same(i, n);
    #elif defined slower
      for (int i = 0; i < 20; ++i) Equal(i, n);
    #else
      for (int i = 0; i < 10; ++i) Equal(i, n);
    #endif
    }
    void Check(void) { Equal(0, 0); }
    void Report(void) { for (int i = 0; i < 100000; ++i) Log(); }
    int main(void) {
      for (int i = 0; i < 100; ++i) Find(i);
      Check(), Report();
    })");
  sandbox.Must("for variant in faster renamed slower before; do gcc -g -D$variant app.c" + kHooks +
               "-lprofiler && CPUPROFILE=prof ./a.out && "
               "pprof --proto a.out prof >$variant.pb.gz || exit; done");
  return sandbox;
}

std::string GateOn(const std::string& variant, const std::string& options) {
  return "pprof --diff_base=before.pb.gz " + variant + ".pb.gz " + options;
}

TEST_CASE("a new or renamed helper is no growth if the work of its callers is none",
          "[pprof][gate]") {
  const std::string variant = GENERATE("faster", "renamed");
  CHECK(Variants().Run(GateOn(variant, "--max_call_growth=5")).status == 3);
  CHECK(Variants().Run(GateOn(variant, "--max_work_growth=0")).status == 0);
  CHECK(Variants().Run(GateOn(variant, "--max_total_growth=0")).status == 0);
}

TEST_CASE("the gate says which callers a growth came from", "[pprof][gate]") {
  const std::string limit =
      GENERATE("--max_call_growth=5", "--max_work_growth=5", "--max_total_growth=0.5",
               "--subtree=Find --max_total_growth=5");
  const Result result = Variants().Run(GateOn("slower", limit));
  CHECK(result.status == 3);
  CHECK(Finds(result.out, R"(^ +1000 +2000 +\+100.0%  Find -> Equal$)"));
  CHECK_THAT(result.out, !Contains("Check ->"));
}

TEST_CASE("the gate bounds the total, and a subtree", "[pprof][gate]") {
  CHECK_THAT(Variants().Must(GateOn("slower", "--max_total_growth=5")),
             Contains("from 101104 to 102104"));
  CHECK_THAT(Variants().Must(GateOn("slower", "--subtree=Find --max_total_growth=95")),
             Contains("from 1100 to 2100"));
  Variants().Must(GateOn("slower", "--subtree=^Report$ --max_total_growth=0"));
}

TEST_CASE("a gate that has checked nothing does not pass", "[pprof][gate]") {
  const auto [options, cause] = GENERATE(table<std::string, std::string>({
      {"--max_call_growth=5 --focus=Fnid", "Fnid"},
      {"--max_work_growth=5 --focus=Fnid", "Fnid"},
      {"--max_total_growth=5 --subtree=Fnid", "Fnid"},
      {"--max_call_growth=5 --tagfocus=nobody", "no calls"},
      {"--max_total_growth=5 --ignore=main", "no calls"},
      {"--subtree=Find", "--max_total_growth"},
  }));
  const Result result = Variants().Run(GateOn("slower", options));
  CHECK(result.status == 1);
  CHECK_THAT(result.err, Contains(cause));
}

}  // namespace
}  // namespace tally::test
