// What programs count when tallyprof-cc has built them. The cases and the generated programs of
// tests/lib/calls/stress are built with it too.
#include <csignal>
#include <set>

#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

const std::string kPrograms = " $TALLY_SOURCE/tests/tools/cc/programs/";
const std::string kWorkloads = " $TALLY_SOURCE/tools/bench/workloads/";
const std::string kRun = " && CPUPROFILE=prof ./a.out";

void Build(const Sandbox& sandbox, const std::string& compiler, const std::string& code) {
  WriteProgram(sandbox, "main.c", code);
  sandbox.Must("tallyprof-cc " + compiler + " main.c -pthread -ldl");
}

using Edges = std::map<std::pair<std::string, std::string>, int64_t>;

Edges EdgesInto(const Report& report, const std::string& start) {
  Edges edges;
  for (const Report::Edge& edge : report.edges) {
    if (edge.calls.value_or(0) != 0 && edge.callee.starts_with(start)) {
      edges[{edge.caller, edge.callee}] += *edge.calls;
    }
  }
  return edges;
}

void CheckEdgesInto(const Sandbox& sandbox, const std::string& start, Edges expected) {
  Edges counted = EdgesInto(Report(sandbox, "a.out prof"), start);
  for (const auto& [ends, calls] : counted) expected.try_emplace(ends, 0);
  for (const auto& [ends, calls] : expected) {
    INFO(ends.first << " to " << ends.second);
    CHECK(counted[ends] == calls);
  }
}

void CheckShapes(const Sandbox& sandbox) {
  const int64_t compared = NumbersIn(sandbox.Must("CPUPROFILE=prof ./a.out")).at(0);
  const Report report(sandbox, "a.out prof");
  const Edges expected = {{{"main", "Total"}, 300},
                          {{"Total", "Square::Area"}, 100},
                          {{"Total", "Circle::Area"}, 200},
                          {{"Square::Area", "Twice"}, 100},
                          {{"Circle::Area", "Twice"}, 400},
                          {{"Small", "Twice"}, 500},
                          {{"main", "Small"}, 300},
                          {{"Apply", "Small"}, 200},
                          {{"Apply", "Negate"}, 100},
                          {{"main", "Even"}, 1},
                          {{"Even", "Odd"}, 50},
                          {{"Odd", "Even"}, 50},
                          {{"main", "Sort"}, 1},
                          {{"Sort", "Compare"}, compared}};
  for (const auto& [edge, calls] : expected) {
    INFO(edge.first << " to " << edge.second);
    CHECK(report.Calls(edge.first, edge.second) == calls);
  }
  CHECK(report.Calls("Twice") == 1000);
  CHECK(report.Calls("Shape::Shape") == 2);
  CHECK(report.lost.empty());
}

TEST_CASE("virtual calls, pointers, tail calls and callbacks keep their callers", "[plugins]") {
  const std::string compiler = GENERATE(
      "g++ -O0", "g++ -O1 -g0 -fsanitize=address,undefined", "g++ -Og -fchecking",
      "g++ -O1 -fsanitize=thread", "g++ -O3 -fuse-ld=gold", "g++ -O2 -static", "g++ -O2 -flto",
      "g++ -O2 -flto -flto-partition=max", "g++ -Os -no-pie -fno-pie -masm=intel",
      "g++ -O2 -fno-plt -fcf-protection -fstack-protector-all -ffunction-sections "
      "-Wl,--gc-sections",
      "clang++ -O0", "clang++ -O1 -g0", "clang++ -O3 -fuse-ld=lld -Wl,--icf=all",
      "clang++ -O2 -flto -fuse-ld=lld", "clang++ -O2 -flto=thin -fuse-ld=lld",
      "clang++ -O2 -no-pie -fno-pie -fno-integrated-as -gdwarf-4");
  CAPTURE(compiler);
  const Sandbox sandbox;
  sandbox.Must("tallyprof-cc " + compiler + kPrograms + "shapes_*.cc");
  CheckShapes(sandbox);
}

TEST_CASE("objects of both plugins, of the hooks and of libraries mix", "[plugins]") {
  const auto [main, other] = GENERATE(table<std::string, std::string>({
      {"tallyprof-cc g++ -O2", "tallyprof-cc clang++ -O2 -c"},
      {"tallyprof-cc clang++ -O2", "tallyprof-cc g++ -O2 -fPIC -shared"},
      {"tallyprof-cc g++ -O2", "g++ -g -O2 -finstrument-functions -c"},
      {"tallyprof-cc g++ -O2 -flto", "tallyprof-cc g++ -O2 -flto -finstrument-functions -c"},
      {"tallyprof-cc g++ -O2 -g0 -finstrument-functions", "tallyprof-cc clang++ -O2 -c"},
  }));
  CAPTURE(main, other);
  const Sandbox sandbox;
  sandbox.Must(other + kPrograms + "shapes_other.cc -o other.o && " + main + kPrograms +
               "shapes_main.cc ./other.o");
  CheckShapes(sandbox);
}

TEST_CASE("beside fast counts, counts add up and no caller is made up", "[plugins]") {
  const Sandbox sandbox;
  sandbox.Must("g++ -g -c" + kFastCounts + kPrograms + "shapes_other.cc && tallyprof-cc g++ -O2" +
               kPrograms + "shapes_main.cc shapes_other.o");
  const int64_t compared = NumbersIn(sandbox.Must("CPUPROFILE=prof ./a.out")).at(0);
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("Twice") == 1000);
  CHECK(report.Calls("Compare") == compared);
  CHECK(report.Calls("main", "Total") == 300);
  CHECK(report.Calls("main", "Negate") + report.Calls("main", "Compare") == 0);
}

TEST_CASE("a library counts in a plain host, and when it is stripped", "[plugins]") {
  const Sandbox sandbox;
  sandbox.Must("tallyprof-cc g++ -O2 -fPIC -shared -s -o libother.so" + kPrograms +
               "shapes_other.cc && g++ -O1" + kPrograms + "shapes_main.cc ./libother.so" + kRun);
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("Small") == 500);
  CHECK(report.Calls("Apply", "Small") == 200);
  CHECK(report.Calls("Circle::Area", "Twice") == 400);
}

TEST_CASE("each call site has its own count, by line", "[plugins]") {
  const std::string compiler = GENERATE("gcc -O0", "gcc -O2", "clang -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  sandbox.Write("main.c", R"(volatile int sink;
    static void inlined(void) { sink = 1; }
    __attribute__((noinline)) void outlined(void) { sink = 2; }
    int main(void) {
      for (int turn = 0; turn < 100; turn++) {
        if (turn % 10 == sink % 1) inlined(), outlined();
        else inlined(), outlined();
      }
    })");
  sandbox.Must("tallyprof-cc " + compiler + " main.c" + kRun);
  const std::string lines = sandbox.Must(R"sh(pprof --json --lines a.out prof |
    jq -r '.edges[] | select(.caller != null and .calls > 0) | "\(.caller) \(.callee) \(.calls)"' | sort)sh");
  CHECK_THAT(lines, Matches(R"(main \S*:6 inlined \S* 10\nmain \S*:6 outlined \S* 10\n)"
                            R"(main \S*:7 inlined \S* 90\nmain \S*:7 outlined \S* 90\n)"));
}

TEST_CASE("calls that the optimiser removes, merges or makes a loop of are counted", "[plugins]") {
  const std::string compiler = GENERATE("gcc -O2", "gcc -O3", "clang -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  Build(sandbox, compiler, R"(
    static void nothing(void) {}
    static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    NOINLINE static int square(int n) { return n * n; }
    long down(long n, long sum) { return n == 0 ? sum : down(n - 1, sum + n); }
    static long (*volatile steps[2])(long);
    long ping(long n) { return n == 0 ? 0 : steps[1](n - 1); }
    long pong(long n) { return steps[0](n - 1); }
    static void clear(char *at) { *at = 0; }
    static int larger(int a, int b) { return a > b ? a : square(0) + b; }
    int main(int count, char **words) {
      char bytes[1000];
      for (int i = 0; i < 1000 * count; i++) nothing(), clear(&bytes[i]);
      KEEP(bytes); KEEP(words); KEEP(fib(20)); KEEP(square(count) + square(count));
      KEEP(down(50000000, 0));
      steps[0] = ping, steps[1] = pong; KEEP(ping(50000000));
      for (int i = 0; i < 100; i++) KEEP(larger(i, 29 + count));
    })");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Edges expected = {{{"", "main"}, 1},
                          {{"main", "nothing"}, 1000},
                          {{"main", "clear"}, 1000},
                          {{"main", "fib"}, 1},
                          {{"fib", "fib"}, 21890},
                          {{"main", "square"}, 2},
                          {{"main", "down"}, 1},
                          {{"down", "down"}, 50000000},
                          {{"main", "ping"}, 1},
                          {{"ping", "pong"}, 25000000},
                          {{"pong", "ping"}, 25000000},
                          {{"main", "larger"}, 100},
                          {{"larger", "square"}, 31}};
  CheckEdgesInto(sandbox, "", expected);
}

TEST_CASE("a caller that a tail call would hide is kept or unknown, never guessed", "[plugins]") {
  const std::string compiler = GENERATE("gcc -O2", "clang -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  sandbox.Write("plain.c", "void twice(void (*f)(void)) { f(); f(); __asm__ volatile(\"\"); }");
  sandbox.Must("gcc -O2 -c plain.c");
  Build(sandbox, compiler + " plain.o", R"(
    void twice(void (*)(void));
    void never(UNUSED void (*f)(void)) {}
    static void (*volatile next)(void (*)(void));
    NOINLINE void direct(void (*f)(void)) { twice(f); }
    NOINLINE void either(void (*f)(void)) { next(f); }
    int main(void) {
      for (int i = 0; i < 10; i++) direct(leaf);
      for (int i = 0; i < 10; i++) next = i < 5 ? never : twice, either(leaf);
    })");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Edges expected = {{{"direct", "leaf"}, 20}, {{"either", "leaf"}, 8}, {{"", "leaf"}, 2}};
  CheckEdgesInto(sandbox, "leaf", expected);
}

TEST_CASE("odd names, arguments and definitions are counted as any others", "[plugins]") {
  const std::string compiler = GENERATE("g++ -O2", "clang++ -O0", "clang++ -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.cc", R"(
    NOINLINE void hashMD4() { KEEP(0); }
    NOINLINE void hashMD5() { hashMD4(); }
    NOINLINE void take(unsigned long number) { KEEP(number); }
    static NOINLINE __attribute__((returns_twice)) void twice() { KEEP(0); }
    extern "C" void *memmove(void *to, const void *from, size_t count) noexcept {
      volatile char *out = static_cast<char *>(to);
      const char *in = static_cast<const char *>(from);
      if (to < from) while (count--) *out++ = *in++;
      else while (count--) out[count] = in[count];
      return to;
    }
    static void inlined() { KEEP(0); }
    UNCOUNTED void excluded() { inlined(), hashMD4(); KEEP(0); }
    static void (*volatile next)() = excluded;
    NOINLINE void dispatch() { next(); }
    static volatile double real = 1;
    static volatile __int128 wide = 100;
    int main() {
      for (int turn = 0; turn < 10; turn++) {
        const __int128 a = wide, b = wide;
        const double c = real;
        hashMD5(), take(c), take(a / b), dispatch();
      }
      twice();
    })");
  sandbox.Must("tallyprof-cc " + compiler + " main.cc" + kRun);
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("hashMD5", "hashMD4") == 10);
  CHECK(report.Calls("main", "take") == 20);
  CHECK(report.Calls("dispatch", "inlined") == 10);
  CHECK(report.Calls("dispatch", "hashMD4") == 10);
  CHECK(report.Calls("twice") == 1);
  CHECK(report.Calls("memmove") == 0);
}

TEST_CASE("tail calls through an alias in another object need no stack", "[plugins]") {
  const std::string compiler = GENERATE("gcc -O2", "clang -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  sandbox.Write("even.c", R"(int __odd(long, int);
    int own_even(long n) { return n == 0 ? 1 : __odd(n - 1, 0); }
    int even(long) __attribute__((alias("own_even")));)");
  Build(sandbox, compiler + " even.c", R"(
    int even(long);
    NOINLINE int __odd(long n, int result) { return n == 0 ? result : even(n - 1); }
    int main(void) { return !even(20000000); })");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  CHECK(Report(sandbox, "a.out prof").Calls("__odd", "own_even") == 10000000);
}

TEST_CASE("callbacks with nearly equal stacks go to their own callers", "[plugins]") {
  const std::string compiler = GENERATE("gcc -O2", "clang -O2 -fno-omit-frame-pointer");
  CAPTURE(compiler);
  const Sandbox sandbox;
  Build(sandbox, compiler, R"(
    static long tally[3], *current;
    static int compare(const void *a, const void *b);
    #define SORTER(name, index) NOINLINE static void name(int count) { \
        long *outer = current; int numbers[64]; \
        for (int i = 0; i < count; i++) numbers[i] = i * 37 % 64; \
        current = &tally[index], qsort(numbers, count, sizeof(int), compare), current = outer; }
    SORTER(red, 0) SORTER(blue, 1) SORTER(nested, 2)
    static int compare(const void *a, const void *b) {
      if (++*current % 7 == 0 && current != &tally[2]) nested(3);
      return *(const int *)a - *(const int *)b;
    }
    int main(void) {
      for (int turn = 0; turn < 300; turn++) (turn % 3 ? red : blue)(2 + turn / 5);
      printf("%ld %ld %ld\n", tally[0], tally[1], tally[2]);
    })");
  const auto tally = NumbersIn(sandbox.Must("CPUPROFILE=prof ./a.out"));
  CheckEdgesInto(sandbox, "compare",
                 {{{"red", "compare"}, tally.at(0)},
                  {{"blue", "compare"}, tally.at(1)},
                  {{"nested", "compare"}, tally.at(2)}});
}

#ifdef __x86_64__
TEST_CASE("a signal at any instruction of a tail call leaves its caller", "[plugins]") {
  const std::string compiler = GENERATE("gcc -O2", "clang -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  Build(sandbox, compiler + " -mno-red-zone -Wl,-z,now", R"(
    static long handled;
    NOINLINE void last(void) { KEEP(0); }
    static void (*volatile next)(void) = last;
    NOINLINE void from_main(void) { next(); }
    NOINLINE void from_handler(void) { next(); }
    void handler(int number) { from_handler(), handled += number == SIGTRAP; }
    NOINLINE void turn(long flags) {
      __asm__ volatile("pushf; orq %0, (%%rsp); popf" : : "r"(flags));
      from_main();
      __asm__ volatile("pushf; andq $~0x100, (%rsp); popf; nop");
    }
    int main(void) {
      signal(SIGTRAP, handler);
      // A first call blocks signals for a moment, which a trap would not survive.
      for (volatile int i = 0; i < 20; i++) raise(SIGTRAP), turn(i < 5 ? 0 : 0x100);
      REQUIRE(signal(SIGTRAP, SIG_DFL) == handler);
      printf("%ld\n", handled);
    })");
  const int64_t handled = NumbersIn(sandbox.Must("CPUPROFILE=prof ./a.out")).at(0);
  CHECK(handled > 500);
  const Edges expected = {{{"from_main", "last"}, 20}, {{"from_handler", "last"}, handled}};
  CheckEdgesInto(sandbox, "last", expected);
}

TEST_CASE("loops stay vectorised, and the same functions are inlined", "[plugins]") {
  const std::string compiler = GENERATE("g++", "clang++");
  CAPTURE(compiler);
  const Sandbox sandbox;
  const std::string build = compiler + " -O3" + kWorkloads + "vector_loop.cc";
  sandbox.Must(build + " -o plain && tallyprof-cc " + build + kRun);
  CHECK_THAT(sandbox.Must("objdump -d a.out"), Contains("mulps"));
  const std::string functions = " | grep -i ' [tw] _Z' | cut -d ' ' -f 3";
  CHECK(sandbox.Must("nm a.out" + functions) == sandbox.Must("nm plain" + functions));
  CHECK(Report(sandbox, "a.out prof").Calls("Scale", "std::vector::operator[]") == 819'200'000);
}

TEST_CASE("resolvers and the versions that they choose are counted", "[plugins]") {
  const std::string compiler = GENERATE("gcc -O2", "gcc -O2 -static", "clang -O2 -Wl,-z,now");
  CAPTURE(compiler);
  const Sandbox sandbox;
  Build(sandbox, compiler, R"(
    static int chosen(void) { return 1; }
    NOINLINE int probe(int bit) { KEEP(bit); return bit; }
    static int has(int bit) { return probe(bit); }
    int (*resolve(void))(void) { return has(1) && has(2) ? chosen : NULL; }
    int dispatched(void) __attribute__((ifunc("resolve")));
    int main(void) { return dispatched() + dispatched() != 2; })");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("resolve") == 1);
  CHECK(report.Calls("resolve", "has") == 2);
  CHECK(report.Calls("has", "probe") == 2);
  CHECK(report.Calls("main", "chosen") == 2);
}
#endif

TEST_CASE("a coroutine is called once, and is the caller of what its body calls", "[plugins]") {
  const std::string compiler =
      GENERATE("g++ -fcoroutines -O0", "g++ -fcoroutines -O2", "clang++ -O0", "clang++ -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  sandbox.Must("tallyprof-cc " + compiler +
               " -std=c++20 $TALLY_SOURCE/tests/lib/calls/programs/coroutines.cc" + kRun);
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("produce") == 1);
  CHECK(report.Calls("produce", "inside") == 100);
  CHECK(report.Calls("drive", "between") == 101);
}

TEST_CASE("counts span from start to stop, on small stacks and the C library's threads",
          "[plugins]") {
  const std::string compiler = GENERATE("gcc -O2", "clang -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  Build(sandbox, compiler + " -Wl,--no-as-needed -lrt", R"(
    static pthread_barrier_t barrier;
    static void step(void) { KEEP(0); }
    static void *early(void *unused) {
      for (;;) step(), step(), pthread_barrier_wait(&barrier), pthread_barrier_wait(&barrier);
      return unused;
    }
    static int finished;
    static void on_timer(UNUSED union sigval value) {
      for (int i = 0; i < 3000000; i++) step();
      __atomic_add_fetch(&finished, 1, __ATOMIC_SEQ_CST);
    }
    int main(void) {
      pthread_t thread;
      pthread_attr_t small;
      pthread_attr_init(&small), pthread_attr_setstacksize(&small, 64 << 10);
      pthread_barrier_init(&barrier, NULL, 2);
      REQUIRE(pthread_create(&thread, &small, early, NULL) == 0);
      step(), pthread_barrier_wait(&barrier);
      ProfilerStart("prof"), pthread_barrier_wait(&barrier);
      timer_t timer;
      struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
      timer_create(CLOCK_MONOTONIC, &event, &timer);
      timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL);
      for (int i = 0; i < 5000000; i++) step();
      while (__atomic_load_n(&finished, __ATOMIC_SEQ_CST) == 0) usleep(1000);
      pthread_barrier_wait(&barrier), ProfilerStop(), step();
    })");
  sandbox.Must("./a.out");
  const Edges expected = {{{"early", "step"}, 2},
                          {{"", "on_timer"}, 1},
                          {{"on_timer", "step"}, 3000000},
                          {{"main", "step"}, 5000000}};
  CheckEdgesInto(sandbox, "", expected);
}

TEST_CASE("a thread that spins in inlined calls has them counted when a signal ends it",
          "[plugins]") {
  const std::string compiler = GENERATE("gcc -O2", "clang -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  Build(sandbox, compiler, R"(
    static long turns;
    static void turn(void) { __atomic_add_fetch(&turns, 1, __ATOMIC_RELAXED); }
    static void *spin(void *unused) { for (long i = 0; i < 1L << 60; i++) turn(); return unused; }
    int main(void) {
      pthread_t thread;
      pthread_create(&thread, NULL, spin, NULL);
      while (__atomic_load_n(&turns, __ATOMIC_RELAXED) < 1000) usleep(1000);
      raise(SIGTERM);
    })");
  CHECK(sandbox.Run("CPUPROFILE=prof ./a.out").status == 128 + SIGTERM);
  CHECK(Report(sandbox, "a.out prof").Calls("spin", "turn") >= 1000);
}

TEST_CASE("a function's time and calls are in one row", "[plugins]") {
  const std::string compiler = GENERATE("g++ -O2", "g++ -O2 -g0 -fno-inline", "clang++ -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.cc", R"(
    namespace {
    template <typename Work> void Repeat(Work work, int times) { while (times-- > 0) work(); }
    struct Hot { Hot() { burn(0.1); } };
    }
    static void Private(long) { burn(0.1); }
    int main() {
      Repeat([] { burn(0.05); }, 2);
      Repeat([] { burn(0.04); }, 3);
      Hot(), Private(1);
    })");
  sandbox.Must("tallyprof-cc " + compiler + " main.cc" + kRun);
  std::multiset<int64_t> calls;
  for (const Report::Function& row : Report(sandbox, "a.out prof").functions) {
    INFO(row.full_name);
    if (row.calls) CHECK(row.cum > 0);
    if (row.calls) calls.insert(*row.calls);
  }
  CHECK(calls == std::multiset<int64_t>{1, 1, 1, 1, 1, 2, 3});
}

TEST_CASE("a program reads its own counts, with or without a profile", "[plugins]") {
  const std::string compiler = GENERATE("tallyprof-cc g++ -O2", "tallyprof-cc clang++ -O2 -no-pie",
                                        "tallyprof-cc g++ -O2 -finstrument-functions");
  CAPTURE(compiler);
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.cc", R"(
    #include <tallyprof/calls.h>
    struct Key { bool Less(int other) const { return value < other; } int value; };
    static int Lookup(int wanted) {
      int low = 0, high = 1 << 16;
      while (high - low > 1) (Key{wanted}.Less((low + high) / 2) ? high : low) = (low + high) / 2;
      return low;
    }
    static void *Other(void *) { KEEP(+Key{1}.Less(2)); return nullptr; }
    int main(int count, char **) {
      const void *less = TALLYPROF_FUNCTION(Key::Less), *lookup = TALLYPROF_FUNCTION(Lookup);
      KEEP(Lookup(count));
      REQUIRE(tallyprof_calls(less) == 0);
      KEEP(Lookup(count));
      REQUIRE(tallyprof_calls(less) == 16 && tallyprof_calls(lookup) == 1);
      if (count > 1) ProfilerStart("part");
      pthread_t thread;
      pthread_create(&thread, nullptr, Other, nullptr), pthread_join(thread, nullptr);
      if (count > 1) ProfilerStop();
      KEEP(Lookup(count));
      REQUIRE(tallyprof_calls(less) == 33 && tallyprof_calls_from(lookup, less) == 32);
      REQUIRE(tallyprof_calls_from(less, lookup) == 0 && tallyprof_calls(nullptr) == -1);
    })");
  sandbox.Must(compiler + " -pthread main.cc && ./a.out && ./a.out part" + kRun);
  CHECK(Report(sandbox, "a.out prof").Calls("Key::Less") == 49);
  CHECK(Report(sandbox, "a.out part").Calls("Key::Less") == 1);
}

TEST_CASE("a program that is not instrumented reads no count", "[plugins]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <tallyprof/calls.h>
    int main(void) { return leaf(), tallyprof_calls(TALLYPROF_FUNCTION(leaf)) != -1; })",
               "-Wall -Werror");
  CHECK(sandbox.Run("./a.out").status == 0);
}

TEST_CASE("a missing library, a missing plugin and another version are named", "[plugins]") {
  const Sandbox sandbox;
  sandbox.Write("main.c", "static void f(int n) { if (n) f(n - 1); } int main(void) { f(3); }");
  CHECK_THAT(sandbox.Run("tallyprof-cc gcc -c main.c && gcc main.o").err,
             Contains("need_lprofiler__link_with_tallyprof_cc"));
  CHECK_THAT(sandbox.Run("tallyprof-cc gcc -flto -c main.c && gcc main.o -lprofiler").err,
             Contains("must be linked by it too"));
  const Result other = sandbox.Run(
      "tallyprof-cc gcc -S main.c && sed -i '/^.Ltallyprof_unit:/,$s/.long 1,/.long 99,/' main.s "
      "&& "
      "tallyprof-cc gcc main.s" +
      kRun);
  CHECK(other.status == 0);
  CHECK_THAT(other.err, Contains("has call tables of version 99"));
  CHECK(Report(sandbox, "a.out prof").lost.size() == 1);
}

// The hooks' builds are not optimised, since they then count as the source says.
TEST_CASE("every edge of a real C program equals the hooks'", "[plugins][slow]") {
  const Sandbox sandbox;
  // Its hashes and its pivots are seeded from the time and from an address.
  sandbox.Must(R"(sed 's/duk_time_get_ecmascript_time(res->heap_thread)/1/; s/\^= tmp_u64/^= 1/
    s/(duk_uintptr_t) res;/1;/' /usr/share/duktape/duktape.c >duktape.c)");
  const std::string sources = " -I/usr/share/duktape duktape.c -lm" + kWorkloads + "duk.c ";
  sandbox.Must("gcc -g" + kHooks + sources + "-lprofiler" + kRun + " 1");
  const Edges expected = EdgesInto(Report(sandbox, "a.out prof"), "duk");
  CHECK(expected.size() > 1000);
  const std::string rest = " -O2 -g0" + sources + kRun + " 1";
  for (const char* compiler : {"tallyprof-cc gcc", "tallyprof-cc clang"}) {
    CAPTURE(compiler);
    sandbox.Must(compiler + rest);
    CheckEdgesInto(sandbox, "duk", expected);
  }
}

// Both are optimised, since the front end then works out some calls of constexpr functions itself.
TEST_CASE("every edge into a real C++ library equals the hooks'", "[plugins][slow]") {
  const std::string compiler = GENERATE("g++", "clang++");
  CAPTURE(compiler);
  const Sandbox sandbox;
  const std::string build = compiler + kWorkloads + "json.cc";
  sandbox.Must(build + " -O2 -g" + kHooks + "-lprofiler" + kRun + " 1");
  const Edges expected = EdgesInto(Report(sandbox, "a.out prof"), "nlohmann::");
  CHECK(expected.size() > 200);
  sandbox.Must("tallyprof-cc " + build + " -O2 -g0" + kRun + " 1");
  // The hooks may not know a caller that the plugin does.
  Edges counted = EdgesInto(Report(sandbox, "a.out prof"), "nlohmann::");
  std::map<std::string, int64_t> surplus;
  for (const auto& [ends, calls] : counted) surplus[ends.second] += calls;
  for (const auto& [ends, calls] : expected) {
    INFO(ends.first << " to " << ends.second);
    surplus[ends.second] -= calls;
    if (!ends.first.empty()) CHECK(counted[ends] >= calls);
  }
  std::erase_if(surplus, [](const auto& callee) { return callee.second == 0; });
  CHECK(surplus == std::map<std::string, int64_t>());
}

}  // namespace
}  // namespace tally::test
