#include "tests/lib/heap/scenarios.h"
#include "tests/support/catch.h"
#include "tests/support/report.h"

namespace tally::test {
namespace {

const std::string kNormal = "HEAPCHECK=normal HEAP_CHECK_DUMP_DIRECTORY=. ";

struct Leaks : Scenarios {
  explicit Leaks(const std::string& libraries = "-ltcmalloc")
      : Scenarios("leak", "leaks", libraries) {}

  Result Check(const std::string& scenario, const std::string& settings = "") const {
    return Run(kNormal + settings + " ./leaks " + scenario, 60);
  }

  // Checks the verdict at exit, where 0 bytes means no leak, and returns all messages.
  std::string Expect(int bytes, const std::string& scenario,
                     const std::string& settings = "") const {
    const Result result = Check(scenario, settings);
    CAPTURE(scenario, settings);
    CHECK(result.status == (bytes != 0 ? 1 : 0));
    CHECK_THAT(result.err,
               Contains(bytes != 0 ? "_main_ detected leaks of " + std::to_string(bytes) + " bytes"
                                   : "No leaks found for check \"_main_\""));
    return result.err;
  }
};

TEST_CASE("the tutorial's leak is reported with its line", "[leak]") {
  const Sandbox sandbox;
  sandbox.Write("leak.cc", R"(void leaky() {
  int* lost = new int[100];
  int* freed = new int[100];
  delete[] freed;
}
int main() { leaky(); }
)");
  sandbox.Must(std::string(GENERATE("g++", "clang++", "g++ -static")) + " -g leak.cc -ltcmalloc");
  const Result result = sandbox.Run(kNormal + "./a.out");
  CHECK(result.status == 1);
  CHECK_THAT(result.err, Contains("Leak check _main_ detected leaks of 400 bytes in 1 objects\n"
                                  "The 1 largest leaks:\n"
                                  "Leak of 400 bytes in 1 objects allocated from:\n\t@ ") &&
                             Contains(" leaky ") && Contains("leak.cc:2\n") &&
                             Contains("leak.cc:6\n") &&
                             EndsWith("because of whole-program memory leaks\n"));
}

TEST_CASE("a leak keeps stdout and the profiles, and its pprof command works", "[leak]") {
  const Leaks leaks("-ltcmalloc -lprofiler");
  const Result result = leaks.Check(GENERATE("one_leak", "one_leak by_exit"),
                                    "mkdir -p 'a $b\"!'; " + kNormal +
                                        "HEAP_CHECK_DUMP_DIRECTORY='a $b\"!' "
                                        "HEAPPROFILE=hp CPUPROFILE=cpu");
  CHECK(result.status == 1);
  CHECK(result.out == "buffered");
  CHECK_THAT(result.err, Contains("PROFILE: interrupts") && Contains("hp.0001.heap (Exiting"));
  leaks.Write("report", result.err);
  CHECK_THAT(leaks.Must("sed -n '/^pprof/s/--gv$/--text/p' report | bash"),
             Contains("Total: 1 objects") && Contains("lose"));
}

TEST_CASE("each mode forgives what it should", "[leak]") {
  const Leaks leaks(GENERATE("-ltcmalloc", "-ltcmalloc_debug", "-static -ltcmalloc"));
  const std::string with = "WITH_GLOBAL=1 HEAPCHECK=";
  leaks.Expect(4, "modes", with + "minimal");
  leaks.Expect(4 + 1, "modes", with + "$' Normal\\r'");
  leaks.Expect(4 + 1, "modes", with + "as-is");
  leaks.Expect(4 + 2 + 1, "modes", with + "strict");
  leaks.Expect(4 + 2 + 1, "modes", with + "as-is HEAP_CHECK_AFTER_DESTRUCTORS=true");
  leaks.Expect(8 + 4 + 2 + 1, "modes", with + "draconian");
  leaks.Expect(0, "clean", "HEAPCHECK=draconian");
  leaks.Expect(0, "exit_on_thread");
  leaks.Expect(2, "exit_on_thread", "HEAPCHECK=strict");
  CHECK(leaks.Check("one_leak", "HEAPCHECK=local").status == 0);
  CHECK(leaks.Check("one_leak", "HEAPCHECK=").err.empty());
  const Result unknown = leaks.Check("clean", "HEAPCHECK=lax");
  CHECK(unknown.status == 134);
  CHECK_THAT(unknown.err, Contains("Unsupported heap_check flag: lax"));
}

TEST_CASE("direct leaks are told from indirect ones, in chains and cycles", "[leak]") {
  const Leaks leaks;
  CHECK_THAT(leaks.Expect(22'100, "shapes"), Contains("Direct leaks: 10100 bytes in 2 objects; "
                                                      "indirect leaks: 12000 bytes in 3 objects"));
  CHECK_THAT(leaks.Expect(3'200'000, "long_list"), Contains("Direct leaks: 16 bytes in 1 objects"));
}

TEST_CASE("the settings say which pointers count", "[leak]") {
  const Leaks leaks(GENERATE("-ltcmalloc", "-ltcmalloc_debug"));
  leaks.Expect(510, "odd_pointers");
  leaks.Expect(0, "inner_pointers");
  leaks.Expect(3510, "odd_pointers", "HEAP_CHECK_MAX_POINTER_OFFSET=1024");
  leaks.Expect(510, "odd_pointers", "HEAP_CHECK_MAX_POINTER_OFFSET=-1");
  leaks.Expect(10, "odd_pointers", "HEAP_CHECK_POINTER_SOURCE_ALIGNMENT=1");
  CHECK_THAT(leaks.Expect(510, "odd_pointers", "HEAP_CHECK_TEST_POINTER_ALIGNMENT=1"),
             Contains("Unaligned pointers explain 1 of 2"));
  leaks.Expect(400, "reused_block");
}

TEST_CASE("the settings shape the report", "[leak]") {
  const Leaks leaks;
  CHECK_THAT(leaks.Expect(6, "many_stacks", "HEAP_CHECK_MAX_LEAKS=1"),
             Contains("The 1 largest leaks:\nLeak of 3 bytes") &&
                 Contains("Skipping leaks numbered 1..2"));
  CHECK(Report(leaks, "leaks leaks.*._main_-end.heap").Cum("lose") == 6);
  CHECK_THAT(leaks.Expect(400, "one_leak", "PPROF_PATH=./absent HEAP_CHECK_DUMP_DIRECTORY=absent"),
             Contains("Cannot name the frames") && Contains("Failed dumping"));
  const Result identified = leaks.Check("one_leak", "HEAP_CHECK_IDENTIFY_LEAKS=1");
  CHECK(identified.status == 134);
  CHECK_THAT(identified.err, Contains("leaked 400 byte object 0x"));
}

TEST_CASE("protected, shared, huge and truncated memory is scanned safely", "[leak]") {
  const Leaks leaks;
  leaks.Expect(64, "odd_memory");
  leaks.Expect(400, "hidden_guard");
}

TEST_CASE("a check takes time by the memory in use, not by what is reserved", "[leak]") {
  Leaks().Expect(400, "sparse_memory", "prlimit --cpu=1");
}

TEST_CASE("the report is whole when memory has run out", "[leak]") {
  const Leaks leaks;
  const auto [limit, scenario] = GENERATE(table<std::string, std::string>({
      {"prlimit --as=200000000", "exhausted addresses"},
      {"TCMALLOC_HEAP_LIMIT_MB=40", "exhausted"},
  }));
  const Result result = leaks.Check(scenario, limit);
  CHECK(result.status == 1);
  CHECK_THAT(result.err, Contains(" bytes in " + result.out + " objects\nThe 1 largest") &&
                             Contains("leaks.cc:"));
  CHECK(std::to_string(Report(leaks, "--inuse_objects leaks leaks.*-end.heap").total) ==
        result.out);
}

TEST_CASE("on random graphs of blocks, the leaks are those of LeakSanitizer", "[leak]") {
  const Sandbox sandbox;
  CHECK(sandbox.Must(R"sh(
    source=$TALLY_SOURCE/tests/lib/leak/programs/graph.c
    gcc -O1 -pthread "$source" -o ours -ltcmalloc
    gcc -O1 -pthread "$source" -o theirs -fsanitize=leak
    for seed in {1..40}; do
      HEAPCHECK=normal HEAP_CHECK_DUMP_DIRECTORY=. PPROF_PATH=false ./ours "$seed" 2>/dev/null || true
      cat ours.*.heap | awk '$1 == "1:" { print $2 }' | sort >our_sizes
      rm -f ours.*.heap
      { LSAN_OPTIONS=report_objects=1:symbolize=0 setarch -R ./theirs "$seed" 2>&1 || true; } |
        sed -n 's/^0x.* (\([0-9]*\) bytes)$/\1/p' | sort >their_sizes
      if [[ -s our_sizes ]] && cmp our_sizes their_sizes; then echo equal; fi
    done | grep -c ^equal)sh") == "40\n");
}

TEST_CASE("ended threads and our own state are no roots", "[leak]") {
  const Leaks leaks(GENERATE("-ltcmalloc", "-ltcmalloc -lprofiler"));
  leaks.Expect(3333, "ended_threads", "CPUPROFILE=cpu");
  leaks.Expect(400, "sampled_thread", "CPUPROFILE=cpu");
  leaks.Expect(0, "unjoined_thread");
  leaks.Expect(0, "forked");
}

TEST_CASE("an ended thread holds only a result that may yet be taken", "[leak]") {
  const Leaks leaks(GENERATE("-ltcmalloc", "-static -ltcmalloc"));
  leaks.Expect(4 * 1000 + 5 * 100 + 4 * 8, "ways_to_end");
  leaks.Expect(400, "own_stack");
}

TEST_CASE("an ended thread is found below TLS of any alignment", "[leak]") {
  const Sandbox sandbox;
  sandbox.Write("main.cc", R"(#include <thread>
    alignas(65536) thread_local char* volatile held;
    int main() { std::thread([] { held = new char[400]; }).join(); })");
  sandbox.Must("g++ -pthread main.cc -ltcmalloc");
  CHECK_THAT(sandbox.Run(kNormal + "./a.out").err, Contains("detected leaks of 400 bytes"));
}

TEST_CASE("running threads are stopped and scanned, with or without ptrace", "[leak]") {
  const Leaks leaks(GENERATE("-ltcmalloc", "-static -lprofiler -ltcmalloc"));
  for (const std::string ptrace : {"", "deny", "kill"}) {
    leaks.Expect(400, "busy_threads " + ptrace, "CPUPROFILE=cpu");
    leaks.Expect(400, "main_thread_ends " + ptrace);
  }
}

TEST_CASE("one check after another wakes no thread that is stopped by a signal", "[leak]") {
  Leaks().Expect(0, "checks_in_a_row deny");
}

TEST_CASE("a check that cannot be made says so", "[leak]") {
  const Leaks leaks;
  leaks.Expect(0, "unstoppable_thread");
  const Result stuck = leaks.Check("unstoppable_thread deny");
  CHECK(stuck.status == 1);
  CHECK_THAT(stuck.err, Contains("could not be made: a thread") && !Contains("No leaks"));

  for (const std::string field : {"size", "guard"}) {
    const Result strange = leaks.Check("strange_descriptor " + field);
    CHECK(strange.status == 1);
    CHECK_THAT(strange.err, Contains("could not be made: this C library") && !Contains("No leaks"));
  }

  const Result outranked = leaks.Check("one_leak", "LD_PRELOAD=libc.so.6");
  CHECK_THAT(outranked.err, Contains("could not be made: malloc") && !Contains("No leaks"));
}

void CheckInterface(const Leaks& leaks) {
  const Result regions = leaks.Check("regions 2", "HEAPCHECK=local");
  CHECK(regions.status == 0);
  CHECK_THAT(regions.err, Contains("Leak check in/ner detected leaks of 100 bytes in 1 objects"));
  leaks.Must("ls leaks.*.in_ner-end.heap");
  leaks.Expect(300, "excuses");
  CHECK(leaks.Check("cancelled").status == 0);
  const Result cleaned = leaks.Check("cleanups");
  CHECK(cleaned.status == 0);
  CHECK(cleaned.out == "first second");
  CHECK(leaks.Check("never_checked").status == 134);
  CHECK(leaks.Check("never_ignored").status == 134);
  CHECK(leaks.Must("./leaks inactive 2>&1") ==
        "Heap checker is not active, hence checker \"idle\" will do nothing!\n"
        "To activate set the HEAPCHECK environment variable.\n");
}

TEST_CASE("HeapLeakChecker and its helpers do as the header says", "[leak]") {
  CheckInterface(Leaks());
}

TEST_CASE("a program compiled with gperftools' heap-checker.h runs unchanged", "[leak]") {
  if (std::getenv("TALLY_PEERS") == nullptr) {
    WARN("skipped: TALLY_PEERS is unset");
    return;
  }
  const Leaks leaks;
  leaks.Must(
      "g++ -std=c++17 -O1 -w -I$TALLY_PEERS/gperftools-2.10/usr/include -o leaks "
      "$TALLY_SOURCE/tests/lib/leak/programs/leaks.cc -ltcmalloc");
  CheckInterface(leaks);
}

}  // namespace
}  // namespace tally::test
