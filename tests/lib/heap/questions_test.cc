// What a heap profile says besides each stack's counts.
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "tests/lib/heap/scenarios.h"
#include "tests/support/catch.h"
#include "tests/support/report.h"

namespace tally::test {
namespace {

struct Profiled : Scenarios {
  explicit Profiled(const std::string& scenario, const std::string& settings = "",
                    const std::string& libraries = "-ltcmalloc")
      : Scenarios("heap", "heap", libraries),
        messages(Must("HEAPPROFILE=hp " + settings + " ./heap " + scenario + " 2>&1")) {}

  Report Of(const std::string& value) const {
    return {*this, "--sample_index=" + value + " heap hp.0001.heap"};
  }

  const std::string messages;
};

TEST_CASE("a block is temporary if its thread frees it before it allocates again", "[heap]") {
  const Profiled run("temporaries", "", GENERATE("-ltcmalloc", "-ltcmalloc_debug"));
  const Report temporary = run.Of("temporary_objects"), immediate = run.Of("immediate_objects");
  CHECK(temporary.Flat("first_site") == 1000 + 10);
  CHECK(immediate.Flat("first_site") == 1000 + 10);
  CHECK(temporary.Flat("second_site") == 100);
  CHECK(immediate.Flat("second_site") == 0);
  CHECK(temporary.Flat("third_site") == 0);
}

TEST_CASE("--sizes gives each stack's blocks by size, also by way of --proto", "[heap]") {
  const Profiled run("sizes");
  run.Must("pprof --proto heap hp.0001.heap >hp.pb.gz");
  for (const std::string file : {"hp.0001.heap", "hp.pb.gz"}) {
    CHECK_THAT(run.Must("pprof --sizes --show=_site heap " + file + " | tr -s ' #'"),
               Contains(" first_site\n up to 8 B 9 #\n over 8 B to 16 B 8 #\n"
                        " over 16 B to 32 B 16 #\n over 32 B to 64 B 1 #\n") &&
                   Contains(" second_site\n over 512 B to 1 kB 1 #\n over 1 MB to 2 MB 1 #\n"));
  }
  CHECK_THAT(run.Must("pprof --sizes --inuse_objects --focus=second_site heap hp.0001.heap"),
             StartsWith("All stacks: 1 inuse_objects\n       over 1 MB to 2 MB"));
  CHECK(Report(run, "--alloc_objects --tagfocus=bytes=:16 heap hp.0001.heap").Flat("first_site") ==
        17);
}

TEST_CASE("a dump without the notes opens, and damaged ones are named", "[heap]") {
  const Profiled run("sizes");
  run.Must(
      "grep -Ev '^# (sizes|temp|snap|peak)' hp.0001.heap >old; sed 's/$/\\r/' hp.0001.heap >crlf");
  CHECK(Report(run, "heap old").total == run.Of("inuse_space").total);
  CHECK(run.Must("pprof --sizes heap crlf") == run.Must("pprof --sizes heap hp.0001.heap"));
  CHECK_THAT(run.Run("pprof --sizes heap old").err, Contains("has no sizes of blocks"));
  for (const std::string note : {"temporary 9999 1 1", "snapshot 1 x 1", "peak 1 1 1 9999:1"}) {
    const Result result = run.Run("sed '$i# " + note + "' old | pprof --text heap -");
    CHECK(result.status == 1);
    CHECK_THAT(result.err, Contains("a note '"));
  }
}

TEST_CASE("the program's own mappings count on request", "[heap]") {
  const int64_t page = getpagesize();
  const std::string libraries = GENERATE("-ltcmalloc", "-static -ltcmalloc");
  const Profiled both("mappings", "HEAP_PROFILE_MMAP=1", libraries);
  const Report bytes = both.Of("inuse_space");
  CHECK(bytes.Flat("cut_mapping") == 90 * page);
  CHECK(both.Of("inuse_objects").Flat("cut_mapping") == 3);
  CHECK(both.Of("alloc_space").Flat("cut_mapping") == 100 * page);
  CHECK(bytes.Flat("fixed_mapping") == 2 * page);
  CHECK(bytes.Flat("first_mapping") == 0);
  CHECK(bytes.Flat("grown_mapping") == 50 * page);
  CHECK(bytes.Flat("moved_break") == 3000);
  CHECK(bytes.Flat("first_site") == 50 << 20);

  const Profiled only("mappings", "HEAP_PROFILE_ONLY_MMAP=true", libraries);
  CHECK(only.Of("inuse_space").total == 142 * page + 3000);
  const Profiled logged("mappings", "HEAP_PROFILE_MMAP_LOG=1", libraries);
  CHECK_THAT(logged.messages, Contains("\nmremap(start=0x") && Contains(", len=-2000)"));
  CHECK(logged.Of("alloc_space").Flat("cut_mapping") == 0);
}

TEST_CASE("mappings that threads make and drop at the same addresses add up", "[heap]") {
  const Profiled run("racing_mappings", "HEAP_PROFILE_MMAP=1");
  CHECK(run.Of("alloc_objects").Flat("first_mapping") == 4 * 2001);
  CHECK(run.Of("inuse_objects").Flat("first_mapping") == 4);
}

TEST_CASE("a process that is told to end leaves its heap profile", "[heap]") {
  const Scenarios heap("heap", "heap");
  const int signal = GENERATE(SIGTERM, SIGINT);
  CHECK(heap.Run("HEAPPROFILE=hp ./heap ended " + std::to_string(signal) + "; exit $?").status ==
        128 + signal);
  CHECK(Report(heap, "heap hp.0001.heap").Flat("first_site") == 5 << 20);
}

TEST_CASE("malloc runs on a fiber's stack of 4 KiB", "[heap]") {
  const Scenarios heap("heap", "heap", "-ltcmalloc -Wl,-z,now");
  heap.Must("./heap small_fiber >grown");
  CHECK(Report(heap, "heap grown").Cum("on_small_fiber") >= 200 << 20);
  heap.Must("TCMALLOC_SAMPLE_PARAMETER=1 HEAPPROFILE=hp ./heap small_fiber");
  CHECK(Report(heap, "heap hp.0001.heap").Cum("on_small_fiber") == (200 << 20) + 100);
}

// Its summary has the exact count of temporary blocks; heaptrack_print guesses by size and stack.
TEST_CASE("allocations, the peak and immediate frees equal heaptrack's", "[heap]") {
  if (std::getenv("TALLY_PEERS") == nullptr) {
    WARN("skipped: TALLY_PEERS is unset");
    return;
  }
  const Sandbox sandbox;
  const std::string command = " jq -n '[range(3000) | {a: tostring} | tojson] | length'";
  int64_t allocations = 0, immediate = 0, peak = 0;
  std::istringstream(sandbox.Must("heaptrack -o theirs" + command +
                                  R"sh( 2>&1 | awk '/^\t(temporary )?allocations:/ { print $NF }'
      heaptrack_print --flamegraph-cost-type peak -F stacks theirs.* >/dev/null
      awk '{ sum += $NF } END { print sum }' stacks)sh")) >>
      allocations >> immediate >> peak;
  sandbox.Must("LD_PRELOAD=libtcmalloc.so HEAPPROFILE=hp" + command);
  CHECK(allocations > 10'000);
  CHECK(Report(sandbox, "--alloc_objects hp.0001.heap").total == allocations);
  CHECK(Report(sandbox, "--sample_index=immediate_objects hp.0001.heap").total == immediate);
  CHECK(Report(sandbox, "hp.heap.peak").total == peak);
}

}  // namespace
}  // namespace tally::test
