#include "tests/support/catch.h"
#include "tests/support/programs.h"

#ifdef __x86_64__

namespace tally::test {
namespace {

constexpr int64_t kCallsOfAllThreads = 6 * 5'000'000;
const std::string kThreads = " $TALLY_SOURCE/tests/lib/calls/programs/fast_threads.c -lrt ";

// Whether the program's calls went through the ordinary hooks.
bool CallsHooks(const Sandbox& sandbox, const std::string& file) {
  return sandbox.Must("nm -u " + file).find("__cyg_profile_func_enter") != std::string::npos;
}

TEST_CASE("the header is silent in every language version", "[fast]") {
  const Sandbox sandbox;
  sandbox.Write("plain.c",
                "static int one(void) { return 1; }\nint main(void) { return one() - 1; }\n");
  sandbox.Write("empty.S", ".text\n");
  sandbox.Must("gcc -c" + kFastCounts + "empty.S");
  const std::string rest =
      " -Wall -Wextra -pedantic -Wsystem-headers" + kFastCounts + "plain.c -lprofiler && ./a.out";
  for (const std::string language :
       {"gcc -std=c89", "gcc -std=c99", "gcc -std=c11", "gcc -std=c17 -masm=intel",
        "g++ -std=c++11", "g++ -std=c++14", "g++ -std=c++17 -fPIC", "g++ -std=c++20"}) {
    const Result result = sandbox.Run(language + rest);
    CAPTURE(language);
    CHECK(result.status == 0);
    CHECK(result.err.empty());
    CHECK_FALSE(CallsHooks(sandbox, "a.out"));
  }
  CHECK(sandbox.Must("diff <(gcc -O2 -dM -E plain.c | sort) <(gcc -dM -E" + kFastCounts +
                     "plain.c | sort) | grep '^[<>]' || true") ==
        "> #define __TALLYPROF_FAST_COUNTS_H \n");
}

TEST_CASE("where the inline form cannot work, the ordinary hooks stay", "[fast]") {
  const std::string compiler = GENERATE("clang" + kFastCounts, "gcc" + kFastCounts + "-O0");
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", "int main(void) { leaf(); }");
  sandbox.Must(compiler + " main.c -lprofiler && CPUPROFILE=prof ./a.out");
  CHECK(CallsHooks(sandbox, "a.out"));
  CHECK(Report(sandbox, "a.out prof").Calls("main", "leaf") == 1);
}

TEST_CASE("fast counts are exact on all threads, however the program is built", "[fast]") {
  const std::string flags =
      GENERATE("-O1", "-O3", "-Os", "-flto", "-no-pie -fno-pie", "-fPIC", "-fuse-ld=gold",
               "-fuse-ld=lld -no-pie", "-fcf-protection", "-static", "-static-pie");
  CAPTURE(flags);
  const Sandbox sandbox;
  sandbox.Must("gcc -g" + kFastCounts + flags + kThreads + "-lprofiler && CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("tick") == kCallsOfAllThreads);
  CHECK(report.Calls("work") == 5);
  CHECK(report.lost.empty());
}

TEST_CASE("pkg-config gives the flags for fast counts", "[fast]") {
  const Sandbox sandbox;
  sandbox.Must("gcc -O2" + kThreads +
               "$(PKG_CONFIG_PATH=$TALLY_PREFIX/lib/pkgconfig pkg-config --define-prefix --cflags "
               "--libs tallyprof-fast) && CPUPROFILE=prof ./a.out");
  CHECK_FALSE(CallsHooks(sandbox, "a.out"));
  CHECK(Report(sandbox, "a.out prof").Calls("tick") == kCallsOfAllThreads);
}

TEST_CASE("linkers may drop and fold functions with fast counts", "[fast]") {
  const std::string linker = GENERATE("bfd", "gold -Wl,--icf=all", "lld -Wl,--icf=all");
  const std::string code_model = GENERATE("-fPIE", "-fPIC");
  CAPTURE(linker, code_model);
  const Sandbox sandbox;
  const std::string shared = "template <int N> NOINLINE void twin() { KEEP(0); }\n";
  WriteProgram(sandbox, "one.cc", shared + R"(
    void missing();
    void dead() { missing(); }
    void other() { twin<1>(); })");
  WriteProgram(sandbox, "two.cc",
               shared + "void other(); int main() { twin<1>(), twin<2>(), other(); }");
  sandbox.Must("g++ -g -ffunction-sections -Wl,--gc-sections " + code_model + kFastCounts +
               "-fuse-ld=" + linker + " one.cc two.cc -lprofiler && CPUPROFILE=prof ./a.out");
  std::map<std::string, int64_t> calls;
  for (const auto& row : Report(sandbox, "a.out prof").functions)
    calls[row.full_name] = row.calls.value_or(0);
  CHECK(calls["twin<1>()"] == 2);
  CHECK(calls["twin<2>()"] == 1);
}

TEST_CASE("a plugin with fast counts brings the profiler, and may have large thread data",
          "[fast]") {
  const Sandbox sandbox;
  sandbox.Write("big.c", "__thread char big[1 << 20];\n");
  sandbox.Must("gcc -g -fPIC -shared -Dmain=run" + kFastCounts + kThreads +
               "big.c -lprofiler -o plugin.so");
  WriteProgram(sandbox, "main.c", R"(
    int main(void) { ((int (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "run"))(); })");
  sandbox.Must("gcc main.c && CPUPROFILE=prof ./a.out");
  CHECK(Report(sandbox, "a.out prof").Calls("work", "tick") == 5 * 5'000'000);
}

TEST_CASE("an inlined site's edge is exact, and no other edge is guessed", "[fast]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #define INLINED static inline __attribute__((always_inline))
    INLINED void inner(void) {}
    INLINED void left(void) { inner(); }
    INLINED void right(void) { inner(); }
    NOINLINE void host(int turn) { turn % 4 ? left() : right(); }
    int main(void) { for (volatile int turn = 0; turn < 100; turn++) host(turn); })",
               kFastCounts);
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("left", "inner") == 75);
  CHECK(report.Calls("right", "inner") == 25);
  CHECK(report.Calls("", "host") == 100);
  CHECK(report.Calls("main", "host") == 0);
}

TEST_CASE("an edge that is only partly inlined has no count", "[fast]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    static inline int sum(int n) { KEEP(n); return n ? sum(n - 1) + sum(n - 1) : 1; }
    int main(void) { volatile int depth = 10; return sum(depth) != 1024; })",
               kFastCounts);
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("sum") == 2047);
  CHECK(report.Calls("sum", "sum") == 0);
}

TEST_CASE("a call through a fast function is not credited to its caller", "[fast]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "fast.c", R"(
    void plain_leaf(void);
    int plain_compare(const void *, const void *);
    void direct(void) { plain_leaf(); KEEP(0); }
    void indirect(void) { int two[2] = {}; qsort(two, 2, sizeof *two, plain_compare); })");
  sandbox.Must("gcc -g -c" + kFastCounts + "fast.c");
  BuildProgram(sandbox, R"(
    void direct(void), indirect(void);
    void plain_leaf(void) {}
    int plain_compare(const void *a, const void *b) { return 0; }
    int main(void) { for (int i = 0; i < 10; i++) direct(), indirect(), plain_leaf(); })",
               kHooks + "fast.o");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.total_calls == 51);
  CHECK(report.Calls("main", "plain_leaf") == 10);
  CHECK(report.Calls("direct", "plain_leaf") == 10);
  CHECK(report.Calls("indirect", "plain_compare") == 10);
}

TEST_CASE("another version of the header is refused by name", "[fast]") {
  const std::string code_model = GENERATE("-fPIE", "-fPIC");
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", "int main(void) { leaf(); }");
  sandbox.Must(
      "sed 's/\\.byte 1, /.byte 2, /; s/0x9d, 1/0x9d, 2/' "
      "$TALLY_PREFIX/include/tallyprof/fast_counts.h >later.h && gcc -O2 -include later.h " +
      code_model + kHooks + "main.c -lprofiler");
  const Result result = sandbox.Run("CPUPROFILE=prof ./a.out");
  CHECK(result.status == 0);
  CHECK_THAT(result.err, Contains("a.out' was built with version 2 of tallyprof/fast_counts.h"));
  CHECK(Report(sandbox, "a.out prof").lost.size() == 1);
}

TEST_CASE("an object for a program cannot end up in a shared library", "[fast]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "part.c", "void part(void) {}");
  CHECK_THAT(sandbox.Run("gcc -fPIE -shared" + kFastCounts + "part.c -lprofiler").err,
             Contains("can not be used when making a shared object"));
}

}  // namespace
}  // namespace tally::test

#endif
