// Every profile that a release has written opens, whole, in every later one. See ./record.

#include "tests/support/catch.h"
#include "tests/support/report.h"

namespace tally::test {
namespace {

constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kKeptBytes = 3 << 20;

// A file's name begins with that of its program.
std::string Stored(const std::string& name) {
  const std::string folder = " $TALLY_SOURCE/tests/release/stored/1/";
  return folder + name.substr(0, name.find('.')) + folder + name;
}

TEST_CASE("stored profiles keep their time", "[stored]") {
  const auto [name, total, spin] = GENERATE(table<std::string, int, int>({
      {"plain.cpu", 140, 140},
      {"plain.raw", 140, 140},
      {"plain.realtime", 810, 400},
      {"fast.counts", 160, 160},
      {"hooks.counts", 70, 60},
      {"hooks.details", 70, 60},
      {"hooks.legacy", 70, 70},
      {"hooks.symbolized", 70, 60},
  }));
  CAPTURE(name);
  const Report report(Sandbox(), Stored(name));
  CHECK(report.total == total * kMillisecond);
  CHECK(report.Flat("Spin") == spin * kMillisecond);
  CHECK(report.Cum("Work") == spin * kMillisecond);
}

TEST_CASE("stored profiles keep their calls, callers and threads", "[stored]") {
  const std::string name =
      GENERATE("fast.counts", "hooks.counts", "hooks.details", "hooks.symbolized");
  CAPTURE(name);
  const Sandbox sandbox;
  const Report report(sandbox, Stored(name));
  CHECK(report.total_calls == 1109);
  CHECK(report.Calls("Parse") == 100);
  CHECK(report.Calls("Parse", "Token") == 1000);
  CHECK(report.Calls("main", "Attempt") == 1);
  // An exception left Attempt on the shadow stack, and fast counts know no such caller.
  CHECK(report.Calls(name == "fast.counts" ? "" : "main", "Recover") == 1);
  CHECK(Report(sandbox, "--tagfocus=worker" + Stored(name)).total_calls == 3);
}

TEST_CASE("stored profiles keep their wall time, timed calls, paths and losses", "[stored]") {
  const std::string files = Stored(GENERATE("hooks.details", "hooks.symbolized"));
  const Sandbox sandbox;
  const Report wall(sandbox, "--sample_index=wall" + files);
  CHECK(wall.total == 606'712'737);
  CHECK(wall.Flat("Wait") == 201'311'908);
  CHECK_THAT(sandbox.Must("pprof --latency" + files), Contains("200.08ms  Wait\n"));
  CHECK_THAT(sandbox.Must("pprof --collapsed --sample_index=path_calls" + files),
             Contains("main;Parse();Token() 1000\n"));
  CHECK(
      Report(sandbox, Stored("hooks.legacy")).lost ==
      std::map<std::string, int64_t>{{"calls, which CPUPROFILE_FORMAT=legacy cannot hold", 1109}});
}

TEST_CASE("stored heap profiles keep their bytes", "[stored]") {
  const auto [name, total, kept, lost] = GENERATE(table<std::string, int64_t, int64_t, int64_t>({
      {"heap.dump", 3'223'232, kKeptBytes, 400},
      {"heap.peak", 3'224'318, kKeptBytes, 400},
      {"heap.sampled", 3'218'432, kKeptBytes, 0},
      {"heap.growth", 4 << 20, 2 << 20, 0},
      {"heap.leaks", 400, 0, 400},
  }));
  CAPTURE(name);
  const Report report(Sandbox(), Stored(name));
  CHECK(report.total == total);
  CHECK(report.Flat("Keep") == kept);
  CHECK(report.Flat("Lose") == lost);
}

}  // namespace
}  // namespace tally::test
