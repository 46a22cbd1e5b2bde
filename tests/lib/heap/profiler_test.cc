#include <sstream>

#include "tests/lib/heap/scenarios.h"
#include "tests/support/catch.h"
#include "tests/support/report.h"

namespace tally::test {
namespace {

constexpr int64_t kMegabyte = 1 << 20;

struct Heap : Scenarios {
  explicit Heap(const std::string& libraries = "-ltcmalloc")
      : Scenarios("heap", "heap", libraries) {}

  // Runs `SETTINGS ./heap SCENARIO` with a profile, and returns its messages.
  std::string Profile(const std::string& scenario, const std::string& settings = "") const {
    return Must("HEAPPROFILE=hp " + settings + " ./heap " + scenario + " 2>&1 >out");
  }
  Report Of(const std::string& file, const std::string& options = "") const {
    return {*this, options + " heap " + file};
  }
};

TEST_CASE("the API starts, dumps, stops and starts again", "[heap]") {
  const Heap heap(GENERATE("-ltcmalloc", "-ltcmalloc_debug", "-ltcmalloc_and_profiler"));
  CHECK(heap.Must("./heap api 2>&1") ==
        "Starting tracking the heap\n"
        "Dumping heap profile to one.0001.heap (my reason)\n"
        "Starting tracking the heap\n"
        "Dumping heap profile to two.0002.heap (Exiting, 333 bytes in use)\n");
  CHECK(heap.Must("echo *.heap") == "one.0001.heap two.0002.heap\n");
  CHECK(heap.Of("one.0001.heap").total == 222);
  CHECK_THAT(heap.Read("two.0002.heap"),
             StartsWith("heap profile:      1:      333 [     1:      333] @ heapprofile\n"
                        "     1:      333 [     1:      333] @ 0x"));
}

TEST_CASE("each interval dumps when it is reached", "[heap]") {
  const auto [setting, reasons] = GENERATE(table<std::string, std::string>({
      {"ALLOCATION_INTERVAL=8388608",
       "8 MB allocated cumulatively, 8 MB currently in use\n"
       "16 MB allocated cumulatively, 11 MB currently in use\n"},
      {"DEALLOCATION_INTERVAL=$' 5242880\\r'",
       "5 MB freed cumulatively, 10 MB currently in use\n"
       "10 MB freed cumulatively, 10 MB currently in use\n"},
      {"INUSE_INTERVAL=4194304", "4 MB currently in use\n9 MB currently in use\n"},
      {"INUSE_INTERVAL=0", ""},
      {"INUSE_INTERVAL=9223372036854775807", ""},
  }));
  CHECK(Heap().Must("HEAPPROFILE=hp HEAP_PROFILE_" + setting +
                    " ./heap steps 2>&1 | sed -n 's/^Dumping.*(\\(.*\\))/\\1/p'") ==
        reasons + "Exiting, 10 MB in use\n");
}

TEST_CASE("time and a signal make dumps", "[heap]") {
  const Heap heap;
  CHECK_THAT(heap.Profile("slow", "HEAP_PROFILE_TIME_INTERVAL=1"),
             Contains("hp.0001.heap (0 sec since") && Contains("hp.0002.heap (") &&
                 Contains("sec since the last dump)\nDumping heap profile to hp.0003.heap (Exit"));
  CHECK_THAT(
      heap.Profile("signalled", "HEAPPROFILESIGNAL=10"),
      Contains("Using signal 10 as heap profiling switch") && Contains("0001.heap (signal)"));
  CHECK(heap.Of("hp.0001.heap").Cum("signalled") == 1234);
  CHECK_THAT(heap.Profile("signal_storm"), Contains("(Exiting, "));
}

TEST_CASE("bad settings are named, and the program goes on where it can", "[heap]") {
  const Heap heap;
  CHECK_THAT(heap.Profile("steps", "HEAP_PROFILE_INUSE_INTERVAL=1MB"),
             Contains("ignoring HEAP_PROFILE_INUSE_INTERVAL=1MB"));
  CHECK_THAT(heap.Profile("steps", "HEAPPROFILE=no/hp"),
             Contains("Failed dumping heap profile to no/hp.0001.heap (No such file"));
  CHECK_THAT(heap.Profile("steps", "HEAPPROFILE=$(printf %05000d)"), Contains("name too long"));
  CHECK(heap.Profile("steps", "HEAPPROFILE=").empty());
  const Result result = heap.Run("HEAPPROFILE=hp HEAPPROFILESIGNAL=99 ./heap steps");
  CHECK(result.status == 134);
  CHECK_THAT(result.err, Contains("Signal number 99 is invalid"));
}

TEST_CASE("only the prefix's old dumps are removed", "[heap]") {
  const Heap heap;
  heap.Must("touch hp.0007.heap hp.heap hp2.0001.heap hp.0001.heap.txt");
  heap.Profile("steps", "HEAP_PROFILE_CLEANUP=false");
  CHECK(heap.Has("hp.0007.heap"));
  heap.Profile("steps");
  CHECK(heap.Must("LC_ALL=C; echo hp*") ==
        "hp.0001.heap hp.0001.heap.txt hp.heap hp.heap.peak hp2.0001.heap\n");
}

TEST_CASE("the peak file has the heap at its highest", "[heap]") {
  const Heap heap;
  heap.Profile(GENERATE("peak 1", "peak 40"));
  const Report peak = heap.Of("hp.heap.peak");
  CHECK(peak.Cum("second_site") == Approx(20'000'000).epsilon(0.01));
  CHECK(peak.Cum("first_site") + peak.Cum("third_site") == 0);
  CHECK(heap.Of("hp.0001.heap", "--alloc_objects").Cum("third_site") == 190'000);
}

TEST_CASE("children write files of their own", "[heap]") {
  const Heap heap;
  heap.Profile("family");
  std::string child;
  std::string stranger;
  std::istringstream(heap.Read("out")) >> child >> stranger;
  const Report forked = heap.Of("hp_" + child + ".0001.heap");
  CHECK(forked.Cum("first_site") == 1000);
  CHECK(forked.Cum("second_site") == 2000);
  CHECK(heap.Of("hp_" + child + ".heap.peak").Cum("second_site") == 2000);
  CHECK(heap.Of("hp_" + stranger + ".0001.heap").Cum("steps") == 10 * kMegabyte);
  CHECK(heap.Of("hp.0002.heap").Cum("second_site") == 0);
}

TEST_CASE("libraries that took turns at one address keep their names", "[heap]") {
  const Heap heap;
  heap.Profile("plugins");
  const Report report = heap.Of("hp.0001.heap");
  CHECK(report.Cum("in_plugin_one") == 103);
  CHECK(report.Cum("in_plugin_two") == 20);
}

TEST_CASE("stacks are whole, or the profile says that they are not", "[heap]") {
  const Heap heap;
  heap.Profile("deep 1000");
  CHECK(heap.Of("hp.0001.heap").Cum("deep") == 777);
  heap.Profile("deep 2000");
  const Report cut = heap.Of("hp.0001.heap");
  CHECK(cut.Cum("descend") == 777);
  CHECK(cut.lost.size() == 1);

  heap.Profile("unusual_frames");
  const Report unusual = heap.Of("hp.0001.heap");
  CHECK(unusual.Cum("unusual_frames") == 30);
  CHECK(unusual.Cum("second_site") == 600);
}

TEST_CASE("remembered stacks are those that a plain walk finds, however many", "[heap]") {
  const Heap heap;
  heap.Profile("random_stacks");
  CHECK(heap.Read("hp.0001.heap").size() > kMegabyte);
  CHECK(heap.Must(R"(tr -d '[]:' <hp.0001.heap | awk '$3 > 0 && $4 == $3 * 4321 {
                       printf "%s", $3; for (i = 7; i <= NF; i++) printf " %s", $i; print "" }' |
                     sort | diff - <(sort out) | head)")
            .empty());
}

TEST_CASE("the shadow stack can supply the stacks", "[heap]") {
  const Sandbox sandbox;
  sandbox.Write("test.c", R"(
#include <stdlib.h>
void* inner(void) { return malloc(123); }
void* outer(void) { return inner(); }
int main(void) { return outer() == NULL; })");
  sandbox.Must(
      "gcc -g -finstrument-functions test.c -ltcmalloc -lprofiler && "
      "TCMALLOC_STACKTRACE_METHOD=shadow HEAPPROFILE=hp ./a.out");
  const Report report(sandbox, "a.out hp.0001.heap");
  CHECK(report.Flat("inner") == 123);
  CHECK(report.Cum("outer") == 123);
  CHECK(report.Cum("main") == 123);
}

TEST_CASE("a thousand threads write both profiles, however the libraries are linked", "[heap]") {
  const Heap heap(GENERATE("-static -ltcmalloc -lprofiler", "-static -lprofiler -ltcmalloc",
                           "-Wl,-Bstatic -lprofiler -ltcmalloc -Wl,-Bdynamic",
                           "-ltcmalloc -lprofiler"));
  heap.Profile("thousand_threads", "CPUPROFILE=cpu");
  CHECK(heap.Of("hp.0001.heap").Cum("first_site") == 24'000);
  CHECK(heap.Of("hp.0001.heap", "--alloc_objects").Cum("first_site") == 10'000);
  CHECK(heap.Of("hp.0001.heap").Cum("start_thread") >= 24'000);
  CHECK(heap.Of("cpu").total > 0);
}

// With 4,096 samples to a site, 8% is five standard deviations.
TEST_CASE("sampling is unbiased across block sizes, and forgets freed blocks", "[heap]") {
  const Heap heap(GENERATE("-ltcmalloc", "-ltcmalloc_debug"));
  CHECK_THAT(heap.Must("TCMALLOC_SAMPLE_PARAMETER=16384 ./heap sample | tee sampled"),
             Contains("@ heap_v2/16384\n"));
  const Report report = heap.Of("sampled");
  for (const char* site : {"first_site", "second_site", "third_site"}) {
    CHECK(report.Cum(site) == Approx(64 * kMegabyte).epsilon(0.08));
  }
  CHECK(report.Flat("sample") == 0);
}

TEST_CASE("without settings, the sample is empty and growth is known", "[heap]") {
  const Heap heap;
  CHECK_THAT(heap.Must("./heap sample"), StartsWith("%warn") && Contains("0] @ heap_v2/0\n"));
  heap.Must("./heap growth >grown");
  CHECK(heap.Of("grown").Cum("first_site") == Approx(50 * kMegabyte).epsilon(0.1));
}

TEST_CASE("Perl's and Go's pprof agree with ours", "[heap]") {
  if (std::getenv("TALLY_PEERS") == nullptr) {
    WARN("skipped: TALLY_PEERS is unset");
    return;
  }
  const Heap heap;
  heap.Profile("steps");
  heap.Must("TCMALLOC_SAMPLE_PARAMETER=524288 ./heap sample >sampled && ./heap growth >grown");
  heap.Run("HEAPCHECK=normal HEAP_CHECK_DUMP_DIRECTORY=. ./heap steps; mv *-end.heap leaked");
  const auto [file, option] = GENERATE(table<std::string, std::string>({
      {"hp.0001.heap", "--inuse_space"},
      {"hp.0001.heap", "--alloc_objects"},
      {"hp.0001.heap", "--alloc_space"},
      {"hp.heap.peak", ""},
      {"sampled", ""},
      {"grown", ""},
      {"leaked", ""},
  }));
  const auto flat = [&, file = file, option = option](const std::string& command) {
    return std::stod(heap.Must("$TALLY_PEERS/bin/" + command + " " + option + " --text heap " +
                               file + " | awk '$NF == \"first_site\" { print $1 }'"));
  };
  const auto ours = static_cast<double>(heap.Of(file, option).Flat("first_site"));
  CAPTURE(file, option);
  CHECK(ours > 0);
  CHECK(flat("perl-pprof --show_bytes") == Approx(ours).epsilon(1e-4));
  CHECK(flat("go-pprof --unit=B") == Approx(ours).epsilon(1e-4));
}

TEST_CASE("the full libraries export the heap tools, in headers that old compilers take",
          "[heap]") {
  const Sandbox sandbox;
  const std::string library = GENERATE("tcmalloc", "tcmalloc_debug", "tcmalloc_and_profiler");
  CHECK(sandbox
            .Must("export LC_ALL=C; nm -DP --defined-only $TALLY_PREFIX/lib/lib" + library +
                  ".so.4 | cut -d ' ' -f 1 | sort | comm -13 - "
                  "$TALLY_SOURCE/tests/lib/heap/exported-symbols.txt")
            .empty());
  const std::string strict = " -Wall -Wextra -pedantic -Werror -fsyntax-only $CPATH/google/";
  sandbox.Must("gcc -std=c89" + strict + "heap-profiler.h && g++ -std=c++98" + strict +
               "heap-checker.h");
}

}  // namespace
}  // namespace tally::test
