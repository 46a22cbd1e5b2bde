// Timed calls and call paths. tests/lib/calls/stress checks every path of its programs too.
#include <regex>

#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

// The columns of `pprof --latency` for one function: its calls, then five times in nanoseconds.
std::vector<double> LatencyOf(const std::string& report, const std::string& name) {
  std::smatch row;
  REQUIRE(std::regex_search(report, row, std::regex("(.*)  " + name + "\n")));
  const std::map<std::string, double> units = {
      {"", 1}, {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
  std::vector<double> columns;
  std::istringstream cells(row[1]);
  for (std::string cell; cells >> cell;) {
    size_t digits = 0;
    const double number = std::stod(cell, &digits);
    columns.push_back(number * units.at(cell.substr(digits)));
  }
  return columns;
}

enum Column { kCalls, kTotal, kMean, kMedian, kP99, kMax };

TEST_CASE("rare slow calls show in the 99th percentile, and recursion counts once", "[details]") {
  const Sandbox sandbox;
  sandbox.Must("gcc -g" + kHooks + "$TALLY_SOURCE/tests/lib/calls/programs/latency.c -lprofiler");
  const auto own = NumbersIn(sandbox.Must("CPUPROFILE=prof CPUPROFILE_TIMING=1 ./a.out"));
  const std::string report = sandbox.Must("pprof --latency a.out prof");
  const auto request = LatencyOf(report, "request");
  CHECK(request.at(kCalls) == 100);
  CHECK(request.at(kMedian) == Approx(own.at(0)).epsilon(0.13));
  CHECK(request.at(kP99) == Approx(own.at(1)).epsilon(0.13));
  const auto recursion = LatencyOf(report, "recurse");
  CHECK(recursion.at(kTotal) == recursion.at(kMax));
  CHECK(recursion.at(kTotal) <= own.at(2) * 1.01);
  CHECK(recursion.at(kTotal) >= 19.9e6);
}

TEST_CASE("a call that longjmp leaves is timed", "[details]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    static jmp_buf landing;
    void leaves(void) { usleep(20000), longjmp(landing, 1); }
    int main(void) { if (!setjmp(landing)) leaves(); })");
  sandbox.Must("CPUPROFILE=prof CPUPROFILE_TIMING=1 ./a.out");
  CHECK(LatencyOf(sandbox.Must("pprof --latency a.out prof"), "leaves").at(kTotal) >= 19.9e6);
}

TEST_CASE("past the limit on paths, edges stay exact and the profile says so", "[details]") {
  // Ten functions call each other in every order: nearly two million paths.
  std::string code = "typedef void F(int); extern F *all[];\n";
  std::string table = "F *all[] = {";
  for (int number = 0; number < 10; ++number) {
    const std::string name = "f" + std::to_string(number);
    code +=
        "void " + name +
        "(int left) { for (int i = 0; i < 10; i++) if (left >> i & 1) all[i](left ^ 1 << i); }\n";
    table += name + ",";
  }
  const Sandbox sandbox;
  BuildProgram(sandbox, code + table + "};\nint main(void) { f0(1022), f1(1021); }",
               kHooks + "-O1");
  sandbox.Must("CPUPROFILE=prof CPUPROFILE_CONTEXTS=1 ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.total_calls == 1 + 2 * 986410);
  REQUIRE(report.lost.size() == 1);
  CHECK_THAT(report.lost.begin()->first, Contains("only edges are kept"));
}

}  // namespace
}  // namespace tally::test
