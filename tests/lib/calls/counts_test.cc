#include <csignal>

#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

const std::string kPrograms = "$TALLY_SOURCE/tests/lib/calls/programs/";

TEST_CASE("the tutorial's commands show exact counts, or the six classic columns", "[calls]") {
  const Sandbox sandbox;
  sandbox.Write("test.cpp", R"(
    volatile int sink;
    void afunc() { for (int i = 0; i < 50; i++) sink = i; }
    void bfunc() { for (int i = 0; i < 100; i++) sink = i; }
    int main() { for (int i = 0; i < 1000000; i++) afunc(), bfunc(); })");
  const std::string report = " && CPUPROFILE=prof ./a.out && pprof --text ./a.out prof";
  const std::string counted =
      sandbox.Must("gcc -lstdc++ -g -finstrument-functions test.cpp -lprofiler" + report);
  CHECK_THAT(counted, Matches(R"([^]* 1000000 .* afunc\n[^]*)"));
  CHECK_THAT(counted, Matches(R"([^]* 1000000 .* bfunc\n[^]*)"));
  CHECK_THAT(sandbox.Must("g++ -g -lstdc++ test.cpp -lprofiler" + report),
             Matches(R"(Total: \d+ samples\n( +\d+ +[\d.]+% +[\d.]+% +\d+ +[\d.]+% .+\n)+)"));
}

TEST_CASE("counts cover the span from start to stop, and know earlier callers", "[calls]") {
  const std::string flags = GENERATE(kHooks + "-g0", kHooks + "-O2", kFastCounts);
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    static pthread_barrier_t barrier;
    static inline __attribute__((always_inline)) void step(void) { KEEP(0); }
    NOINLINE void *early_thread(void *unused) {
      for (int phase = 0; phase < 3; phase++) {
        step(), step();
        pthread_barrier_wait(&barrier), pthread_barrier_wait(&barrier);
      }
      return unused;
    }
    static inline __attribute__((always_inline)) void outer(void) {
      step(), pthread_barrier_wait(&barrier);
      ProfilerStart("discarded"), step(), ProfilerStop();
      ProfilerStart("prof"), pthread_barrier_wait(&barrier);
      step(), step(), step();
      pthread_barrier_wait(&barrier), ProfilerStop();
      step(), pthread_barrier_wait(&barrier);
    }
    int main(void) {
      pthread_t thread;
      pthread_barrier_init(&barrier, NULL, 2);
      pthread_create(&thread, NULL, early_thread, NULL);
      outer();
    })",
               flags);
  sandbox.Must("./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.total_calls == 5);
  CHECK(report.Calls("outer", "step") == 3);
  CHECK(report.Calls("early_thread", "step") == 2);
}

TEST_CASE("the caller is found beyond uninstrumented code", "[calls]") {
  const std::string flags = GENERATE("-O0 -g0", "-O2", "-O2 -g0 -fno-asynchronous-unwind-tables");
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    static long compared;
    static int compare(const void *a, const void *b) { return compared++, *(int *)a - *(int *)b; }
    NOINLINE void sort(void) {
      int numbers[1000];
      for (int i = 0; i < 1000; i++) numbers[i] = i * 7919 % 1000;
      qsort(numbers, 1000, sizeof *numbers, compare);
    }
    int main(void) { sort(), leaf(), printf("%ld\n", compared); })",
               kHooks + flags);
  const int64_t compared = NumbersIn(sandbox.Must("CPUPROFILE=prof ./a.out")).at(0);
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("sort", "compare") == compared);
  CHECK(report.Calls("main", "leaf") == 1);
}

TEST_CASE("without debug data, a caller that Clang's exceptions hide is unknown", "[calls]") {
  const Sandbox sandbox;
  sandbox.Must("clang++ -O2" + kHooks +
               "$TALLY_SOURCE/tests/cases/count_inlined_throw.cc -lprofiler");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("recover") == 50);
  CHECK(report.Calls("attempt", "recover") == 0);
  CHECK(report.Calls("", "recover") == 50);
}

TEST_CASE("a coroutine is the caller of what its body calls", "[calls]") {
  // GCC 10 has coroutines only on request.
  const std::string compiler =
      GENERATE("g++ -fcoroutines -O0", "g++ -fcoroutines -O2", "clang++ -O0", "clang++ -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  sandbox.Must(compiler + " -std=c++20 -g" + kHooks + kPrograms + "coroutines.cc -lprofiler");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("produce", "inside") == 100);
  CHECK(report.Calls("drive", "between") == 101);
  CHECK(report.Calls("main", "produce") == 1);
}

TEST_CASE("a function whose address is a PLT entry has one row", "[calls]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "part.c", "void exported(void) { leaf(); }");
  sandbox.Must("gcc -g -fPIC -shared" + kHooks + "part.c -o libpart.so");
  BuildProgram(sandbox, R"(
    void exported(void);
    int main(void) { void (*volatile taken)(void) = exported; taken(), exported(); })",
               kHooks + "-no-pie -fno-pie ./libpart.so");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("main", "exported") == 2);
  CHECK(report.Calls("exported", "leaf") == 2);
  CHECK(std::count_if(report.functions.begin(), report.functions.end(),
                      [](const auto& row) { return row.name == "exported"; }) == 1);
}

TEST_CASE("a child of vfork leaves its parent's calls and profile alone", "[calls]") {
  const std::string flags = GENERATE(kHooks + "-O0", kHooks + "-O2");
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    static inline __attribute__((always_inline)) void become(const char *path) {
      signal(SIGTERM, SIG_IGN);
      execl(path, path, NULL);
      _exit(1);
    }
    NOINLINE void spawn(const char *path) {
      if (vfork() == 0) become(path);
      wait(NULL), leaf();
    }
    int main(void) { spawn("/bin/true"), spawn("/missing"), leaf(), raise(SIGTERM); })",
               flags);
  CHECK(sandbox.Run("CPUPROFILE=prof ./a.out").status == 128 + SIGTERM);
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("spawn", "leaf") == 2);
  CHECK(report.Calls("main", "leaf") == 1);
}

TEST_CASE("fibers whose stacks are arrays in a running frame keep their callers", "[calls]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <ucontext.h>
    static ucontext_t home, fibers[2];
    NOINLINE void fiber(int self) { for (;;) leaf(), swapcontext(&fibers[self], &home); }
    NOINLINE void between(void) { KEEP(0); }
    NOINLINE void schedule(void) {
      for (int turn = 0; turn < 100; turn++) swapcontext(&home, &fibers[turn % 2]), between();
    }
    int main(void) {
      char stacks[2][64 << 10];
      for (int i = 0; i < 2; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        makecontext(&fibers[i], (void (*)(void))fiber, 1, i);
      }
      schedule();
    })",
               kHooks + "-g0");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("fiber", "leaf") == 100);
  CHECK(report.Calls("schedule", "between") == 100);
}

#ifdef __x86_64__
TEST_CASE("a signal at any instruction of the hooks loses no call", "[calls]") {
  const std::string mode = GENERATE("every", "once", "jump");
  const std::string variant = GENERATE("./a.out MODE", "./a.out MODE alternate-stack",
                                       "CPUPROFILE_CONTEXTS=1 CPUPROFILE_TIMING=1 ./a.out MODE");
  CAPTURE(mode, variant);
  const Sandbox sandbox;
  sandbox.Must("gcc -O2 -mno-red-zone -Wl,-z,now" + kHooks + kPrograms +
               "single_step.c -lprofiler");
  const auto numbers = NumbersIn(sandbox.Must(
      "export CPUPROFILE=prof; " + std::string(variant).replace(variant.find("MODE"), 4, mode)));
  const int64_t rounds = numbers.at(0);
  const int64_t handled = numbers.at(1);
  REQUIRE(handled > 100);
  const Report report(sandbox, "a.out prof");
  const int64_t from_stepped = mode == "jump" ? 0 : 2 * rounds;
  CHECK(report.Calls("", "handler") == handled);
  CHECK(report.Calls("handler", "shared") == handled);
  CHECK(report.Calls("main", "afterwards") == rounds);
  CHECK(report.Calls("stepped", "shared") == from_stepped);
  CHECK(report.Calls("inlined", "leaf") == handled + rounds + from_stepped);
  if (mode != "jump")
    CHECK(report.Calls("descend", "descend") == rounds * (mode == "every" ? 40 : 1));
}
#endif

TEST_CASE("every count of a real program equals gcov's", "[calls][slow]") {
  const std::string flags = GENERATE(kHooks, kFastCounts);
  const Sandbox sandbox;
  // gcov does not see a call that is forced inline, so the attribute is defined away.
  sandbox.Must("gcc -O2 -g -fno-early-inlining --coverage -Dalways_inline=unused" + flags +
               "-I/usr/share/duktape $TALLY_SOURCE/tools/bench/workloads/duk.c "
               "/usr/share/duktape/duktape.c -lm -lprofiler && CPUPROFILE=prof ./a.out 2");
  // gcov's figure for a function includes each second return from setjmp; its first line's does
  // not.
  sandbox.Write("calls.py", R"(
import json, sys
for file in (file for line in sys.stdin for file in json.loads(line)["files"]):
    lines = {(row.get("function_name"), row["line_number"]): row["count"] for row in file["lines"]}
    for row in file["functions"]:
        calls = row["execution_count"]
        print(row["name"], min(calls, lines.get((row["name"], row["start_line"]), calls)))
)");
  std::istringstream lines(sandbox.Must("gcov --json-format --stdout *.gcda | python3 calls.py"));
  const Report report(sandbox, "a.out prof");
  int64_t total = 0;
  std::string name;
  for (int64_t calls; lines >> name >> calls; total += calls) {
    INFO(name);
    CHECK(report.Calls(name) == calls);
  }
  CHECK(total > 10'000'000);
  CHECK(report.total_calls == total);
}

}  // namespace
}  // namespace tally::test
