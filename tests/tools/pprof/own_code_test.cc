// Which of my functions is to blame?
#include <algorithm>

#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "tests/tools/pprof/fixtures.h"

namespace tally::test {
namespace {

bool HasRow(const Report& report, std::string_view prefix) {
  return std::ranges::any_of(report.functions,
                             [&](const auto& row) { return row.name.starts_with(prefix); });
}

int64_t FlatTotal(const Report& report) {
  int64_t sum = 0;
  for (const Report::Function& row : report.functions) sum += row.flat;
  return sum;
}

TEST_CASE("--own leaves no std:: row of a real library, and keeps the totals", "[pprof][own]") {
  const Sandbox sandbox;
  sandbox.Must(
      "tallyprof-cc g++ -O1 $TALLY_SOURCE/tools/bench/workloads/json.cc && "
      "CPUPROFILE=prof CPUPROFILE_FREQUENCY=1000 ./a.out 5");
  const Report all(sandbox, "a.out prof");
  REQUIRE(HasRow(all, "std::"));
  CHECK_FALSE(HasRow(Report(sandbox, "--own a.out prof"), "nlohmann::"));

  const std::string folder = GENERATE("/usr/include/nlohmann", "nlohmann/");
  const Report own(sandbox, "--own_path=" + folder + " a.out prof");
  CHECK_FALSE(HasRow(own, "std::"));
  CHECK(HasRow(own, "nlohmann::"));
  CHECK(own.total == all.total);
  CHECK(FlatTotal(own) == all.total);
  CHECK(own.Cum("main") == all.Cum("main"));
  CHECK(sandbox.Must("pprof --json --own_path=" + folder + R"( a.out prof |
          jq '([.functions[] | .calls + .library_calls] | add) == .total_calls')") == "true\n");
}

TEST_CASE("--own charges calls and allocations only where it is certain", "[pprof][own]") {
  const Sandbox sandbox;
  sandbox.Must("mkdir -p sdk/usr/include");
  sandbox.Write("sdk/usr/include/kit.h", R"(#include <stdlib.h>
    void bolt(void) {}
    void nut(void) {}
    void wheel(void) { bolt(), bolt(); }
    void shared(void) { nut(); }
    void* part(size_t size) { return calloc(size, 1); })");
  sandbox.Write("t.c", R"(#include <kit.h>
    void* kept;
    void car(void) { wheel(), shared(), kept = part(4000); }
    void bike(void) { shared(); }
    int main(void) { car(), bike(), bike(); })");
  sandbox.Must("gcc -g -isystem $PWD/sdk/usr/include t.c -lprofiler -ltcmalloc" + kHooks +
               "&& CPUPROFILE=prof HEAPPROFILE=heap ./a.out");
  CHECK(sandbox.Must(R"(pprof --json --own a.out prof | jq -cS \
          '[.functions[] | select(.library_calls > 0) | {(.name): .library_calls}] | add')") ==
        R"({"[shared among your functions]":3,"bike":2,"car":5})"
        "\n");
  CHECK(Finds(sandbox.Must("pprof --text --own a.out prof"), R"(lib calls +name\n)"));
  CHECK(Report(sandbox, "--own a.out heap.0001.heap").Flat("car") == 4000);
  CHECK(Report(sandbox, "--own_path=sdk a.out heap.0001.heap").Flat("part") == 4000);
}

}  // namespace
}  // namespace tally::test
