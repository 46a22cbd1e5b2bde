// Sanitizers and Valgrind report nothing of ours, and still find the program's bugs.
#include <csignal>

#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "tests/transparency/messages.h"

namespace tally::test {
namespace {

struct Checker {
  std::string compiler;
  std::string runner;  // Goes right before the program.
  std::string bug;
  std::string finding;
  bool has_own_malloc = true;
};

enum class Yields { kSamples, kCounts, kHeap, kLeaks, kNothing };

struct Way {
  std::string link_flags;
  std::string words;
  Yields yields;
};

const Way kWays[] = {
    {"", "env LD_PRELOAD=libprofiler.so CPUPROFILE=prof", Yields::kSamples},
    {"", "env LD_PRELOAD=libtcmalloc.so HEAPPROFILE=prof", Yields::kHeap},
    {"", "env LD_PRELOAD=libtcmalloc.so HEAPCHECK=normal", Yields::kLeaks},
    {"", "tallyprof -o prof", Yields::kSamples},
    {"", "env LD_PRELOAD=libtcmalloc_debug.so", Yields::kNothing},
    {kHooks + "-lprofiler", "env CPUPROFILE=prof CPUPROFILE_TIMELINE=1", Yields::kCounts},
    {kFastCounts + "-lprofiler", "env CPUPROFILE=prof", Yields::kCounts},
    {kHooks + "-l:libtcmalloc_and_profiler.a", "env CPUPROFILE=prof", Yields::kCounts},
};

const std::string kSource = " -g -pthread $TALLY_SOURCE/tests/transparency/programs/checked.c ";
const std::string kOutput = "done\ndone\ndone\n1 signal, child 7\n";

// Address randomisation leaves older sanitizers too little room on some kernels.
const std::string kFixedAddresses = "setarch -R ";

void CheckCorrectRun(const Sandbox& sandbox, const Checker& checker, Yields yields,
                     const Result& result) {
  CHECK(result.status == 0);
  CHECK(result.out == kOutput);
  const std::string messages = WithoutRoutineLines(result.err);
  if (yields == Yields::kHeap && checker.has_own_malloc) {
    CHECK_THAT(messages, Matches("tallyprof: no heap profile, since a sanitizer or Valgrind.*\n"));
  } else if (yields == Yields::kLeaks) {
    CHECK_THAT(messages, checker.has_own_malloc ? Contains("could not be made: malloc is not")
                                                : Contains("No leaks found"));
  } else {
    CHECK(messages == "");
  }
  if (yields == Yields::kHeap && !checker.has_own_malloc) {
    CHECK(Report(sandbox, "--alloc_space prof.0001.heap").Cum("worker") >= 15000);
  } else if (yields == Yields::kSamples || yields == Yields::kCounts) {
    // Valgrind's own launcher has taken the plain name.
    const Report report(sandbox, "--sample_index=cpu $(grep -l /a.out prof*)");
    CHECK(report.Cum("worker") > 0);
    if (yields == Yields::kCounts) CHECK(report.Calls("counted") == 300);
  }
}

void CheckEachWay(const Checker& checker) {
  const Sandbox sandbox;
  const Way* built = nullptr;
  for (const Way& way : kWays) {
    CAPTURE(checker.compiler, checker.runner, way.link_flags, way.words);
    if (built == nullptr || built->link_flags != way.link_flags) {
      sandbox.Must(checker.compiler + kSource + way.link_flags);
    }
    built = &way;
    const std::string command =
        "rm -f prof*; " + kFixedAddresses + way.words + " " + checker.runner + " ./a.out ";
    CheckCorrectRun(sandbox, checker, way.yields, sandbox.Run(command));
    CHECK_THAT(sandbox.Run(command + checker.bug).err, Contains(checker.finding));
  }
}

TEST_CASE("GCC's sanitizers work beside each library", "[transparency]") {
  CheckEachWay(GENERATE(values<Checker>({
      {"gcc -fsanitize=address", "", "overrun", "heap-buffer-overflow"},
      {"gcc -fsanitize=thread", "", "race", "data race"},
      {"gcc -fsanitize=leak", "", "leak", "detected memory leaks"},
      {"gcc -fsanitize=undefined", "", "overflow", "signed integer overflow", false},
  })));
}

TEST_CASE("Clang's sanitizers work beside each library", "[transparency]") {
  CheckEachWay(GENERATE(values<Checker>({
      {"clang -fsanitize=address,undefined", "", "overrun", "heap-buffer-overflow"},
      {"clang -fsanitize=thread", "", "race", "data race"},
      {"clang -fsanitize=memory", "", "unset", "use-of-uninitialized-value"},
  })));
}

TEST_CASE("Valgrind works beside each library", "[transparency]") {
  CheckEachWay(GENERATE(values<Checker>({
      {"gcc", "valgrind -q --read-inline-info=no --leak-check=full", "overrun", "Invalid write"},
      {"gcc", "valgrind -q --read-inline-info=no --tool=helgrind", "race", "raced_on"},
  })));
}

TEST_CASE("samples that each take more than a period leave the program time", "[transparency]") {
  const Sandbox sandbox;
  sandbox.Write("main.c", R"(
    #include <setjmp.h>
    #include <stdlib.h>
    #include <time.h>
    void jump(jmp_buf back) { longjmp(back, 1); }
    int main(void) {
      for (const time_t end = time(NULL) + 3; time(NULL) < end;) {
        for (volatile int step = rand() % 64; step > 0; --step) continue;
        jmp_buf back;
        if (setjmp(back) == 0) jump(back);
      }
    })");
  sandbox.Must("gcc -g main.c " + kHooks + "-l:libtcmalloc_and_profiler.a");
  const std::string settings = GENERATE("", "CPUPROFILE_REALTIME=1 ");
  CAPTURE(settings);
  const std::string command =
      "CPUPROFILE=prof CPUPROFILE_FREQUENCY=250 valgrind -q --read-inline-info=no ./a.out";
  CHECK(sandbox.Run(settings + command, 60).status == 0);
}

TEST_CASE("Helgrind runs a counted handler on an alternate stack", "[transparency]") {
  const Sandbox sandbox;
  sandbox.Write("main.c", R"(
    #include <signal.h>
    #include <stdlib.h>
    void counted(void) {}
    void handle(int number) { counted(); }
    int main(void) {
      sigaltstack(&(stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20}, NULL);
      sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
      return raise(SIGUSR1);
    })");
  sandbox.Must("gcc -g main.c " + kHooks + "-lprofiler");
  const Result result =
      sandbox.Run("CPUPROFILE=prof valgrind -q --read-inline-info=no --tool=helgrind ./a.out", 30);
  REQUIRE(result.status == 0);
  CHECK(Report(sandbox, "$(grep -l /a.out prof*)").Calls("counted") == 1);
}

TEST_CASE("each mode of the launcher runs a sanitized program behind a script", "[transparency]") {
  const Sandbox sandbox;
  sandbox.Write("options.c",
                R"(const char* __asan_default_options(void) { return "exitcode=9"; })");
  sandbox.Write("script", "#!/bin/sh\nexec ./a.out \"$@\"\n");
  sandbox.Must("chmod +x script; gcc -fsanitize=address options.c" + kSource);
  const auto [mode, message] = GENERATE(table<std::string, std::string>({
      {"--cpu", " work\n"},
      {"--wall", "[all threads]\n"},
      {"--contention", "waits for locks"},
      {"--heap", "no heap profile, since a sanitizer"},
      {"--leaks", "could not be made"},
      {"--listen=0", "serving profiles"},
  }));
  const std::string command = kFixedAddresses + "tallyprof " + mode + " ./script ";
  const Result result = sandbox.Run(command);
  CHECK(result.status == 0);
  CHECK(result.out == kOutput);
  CHECK_THAT(result.err, Contains(message) && !Contains("=="));

  const Result leaking = sandbox.Run(command + "leak");
  CHECK(leaking.status == 9);
  CHECK_THAT(leaking.err, Contains("detected memory leaks") && Contains(message));
}

TEST_CASE("AddressSanitizer sees each new and delete as the program wrote it", "[transparency]") {
  const Sandbox sandbox;
  sandbox.Write("main.cc", R"(
    #include <new>
    struct alignas(64) Wide { ~Wide() {} };
    template <typename T> void Use() {
      delete new T;
      delete[] new T[3];
      delete new (std::nothrow) T;
      delete[] new (std::nothrow) T[3];
    }
    int main(int count, char**) {
      Use<int>();
      Use<Wide>();
      if (count > 1) delete new int[3];
    })");
  sandbox.Must("g++ -std=c++17 -w -g -fsanitize=address main.cc");
  const std::string command = "LD_PRELOAD=libtcmalloc_minimal.so " + kFixedAddresses + "./a.out";
  CHECK(sandbox.Must(command + " 2>&1") == "");
  CHECK_THAT(sandbox.Run(command + " bug").err,
             Contains("alloc-dealloc-mismatch") && !Contains("tally::") && !Contains(" tc_"));
}

TEST_CASE("a busy program under ThreadSanitizer dies of a signal at once", "[transparency]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", R"(
    void on_abort(int number) { REQUIRE(write(1, "handled\n", 8) == 8); }
    int main(void) {
      signal(SIGABRT, on_abort);
      raise(SIGABRT);
      ualarm(50000, 0);
      for (;;) continue;
    })");
  sandbox.Must("gcc -fsanitize=thread main.c");
  const Result result =
      sandbox.Run(kFixedAddresses + "env LD_PRELOAD=libprofiler.so CPUPROFILE=prof ./a.out", 60);
  CHECK(result.status == 128 + SIGALRM);
  CHECK(result.out == "handled\n");
  CHECK_FALSE(sandbox.Read("prof").empty());
}

}  // namespace
}  // namespace tally::test
