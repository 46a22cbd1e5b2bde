// Counts are exact however the program is compiled, linked and loaded.
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

constexpr std::string_view kLibrary = R"(
  #include <pthread.h>
  #include <setjmp.h>
  static jmp_buf landing;
  __attribute__((noinline)) void STEP(void) { __asm__(""); }
  static void fail(void) { longjmp(landing, 1); }
  static inline __attribute__((always_inline)) void attempt(void) { fail(); }
  static void *work(void *unused) { for (int i = 0; i < 200; i++) STEP(); return unused; }
  void run(void) {
    pthread_t thread;
    pthread_create(&thread, 0, work, 0);
    pthread_join(thread, 0);
    if (!setjmp(landing)) attempt();
    for (int i = 0; i < 300; i++) STEP();
  })";

constexpr std::string_view kPluginHost = R"(
  #include <dlfcn.h>
  int main(int count, char **names) {
    for (int i = 1; i < count; i++) {
      void *plugin = dlopen(names[i], MODE);
      ((void (*)(void))dlsym(plugin, "run"))();
      dlclose(plugin);
    }
  })";

TEST_CASE("a library that alone has the profiler is counted in a plain host", "[calls][builds]") {
  const std::string compiler = GENERATE("gcc", "gcc -O2 -fuse-ld=gold", "clang -O2 -fuse-ld=lld");
  const Sandbox sandbox;
  sandbox.Write("core.c", kLibrary);
  sandbox.Write("linked.c", "void run(void); int main(void) { run(); }");
  sandbox.Write("opened.c", kPluginHost);
  sandbox.Must(compiler + kHooks + R"(-g -shared -fPIC -DSTEP=stride core.c -lprofiler -pthread \
      -o libcore.so
    gcc linked.c -L. -Wl,-rpath,$PWD -lcore -o linked
    gcc opened.c -DMODE=RTLD_LAZY -ldl -o opened
    gcc opened.c -DMODE='RTLD_NOW | RTLD_DEEPBIND' -ldl -o bound)");
  for (const std::string host : {"linked", "opened", "bound"}) {
    CAPTURE(compiler, host);
    sandbox.Must("CPUPROFILE=prof ./" + host + " ./libcore.so");
    const Report report(sandbox, host + " prof");
    CHECK(report.Calls("stride") == 500);
    CHECK(report.Calls("work", "stride") == 200);
    CHECK(report.Calls("run", "stride") == 300);
    CHECK(report.Calls("attempt", "fail") == 1);
  }
}

TEST_CASE("plugins that a plain host loads at one address keep their own counts",
          "[calls][builds]") {
  const Sandbox sandbox;
  sandbox.Write("core.c", kLibrary);
  sandbox.Write("host.c", kPluginHost);
  sandbox.Must(R"(for name in one two six; do
      gcc -g -finstrument-functions -shared -fPIC -DSTEP=$name core.c -lprofiler -pthread -o $name.so
    done
    gcc host.c -DMODE=RTLD_NOW -ldl
    CPUPROFILE=prof ./a.out ./one.so ./two.so ./six.so ./two.so)");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("one") == 500);
  CHECK(report.Calls("two") == 1000);
  CHECK(report.Calls("six") == 500);
}

TEST_CASE("a plugin's function is not taken for an earlier one of its name", "[calls][builds]") {
  const std::string host_flags = GENERATE("", "-DOWN -rdynamic -finstrument-functions -lprofiler");
  const Sandbox sandbox;
  // The C library has a function `step`.
  sandbox.Write("core.c", "static void inner(void) {}\nvoid step(void) { inner(); }");
  sandbox.Write("host.c", R"(
    #include <dlfcn.h>
    #ifdef OWN
    void step(void) {}
    #endif
    int main(void) {
      for (int i = 0; i < 5; i++) ((void (*)(void))dlsym(dlopen("./core.so", RTLD_NOW), "step"))();
    #ifdef OWN
      step();
    #endif
    })");
  sandbox.Must("gcc -g -shared -fPIC" + kHooks +
               "core.c -lprofiler -o core.so; gcc -g host.c -ldl " + host_flags +
               "; CPUPROFILE=prof ./a.out");
  const std::string report = sandbox.Must("pprof --text --filefunctions a.out prof");
  CHECK_THAT(report, Matches(R"([^]* 5 .* step .*core\.c[^]*)"));
  CHECK_THAT(sandbox.Must("pprof --peek=inner --filefunctions a.out prof"),
             Matches(R"([^]* 5 .* step .*core\.c[^]*)") && !Contains("host.c"));
  if (!host_flags.empty()) CHECK_THAT(report, Matches(R"([^]* 1 .* step .*host\.c[^]*)"));
}

TEST_CASE("a program that was linked with glibc's hooks gets ours by preloading",
          "[calls][builds]") {
  const std::string library = GENERATE("libprofiler.so", "libtcmalloc_and_profiler.so");
  const Sandbox sandbox;
  sandbox.Write("main.c", "void step(void) {} int main(void) { step(), step(); }");
  sandbox.Must("gcc" + kHooks + "main.c && CPUPROFILE=prof LD_PRELOAD=" + library + " ./a.out");
  CHECK(Report(sandbox, "a.out prof").Calls("main", "step") == 2);
}

TEST_CASE("Clang links what libstdc++ always inlines, and counts it", "[calls][builds]") {
  const std::string flags = GENERATE("-std=c++20 -lprofiler", "-std=c++17 -O2 -lprofiler",
                                     "-std=c++20 -O2 -l:libprofiler.a");
  const Sandbox sandbox;
  sandbox.Write("main.cc", R"(
    #include <string>
    __attribute__((noinline)) std::string twice(const std::string& s) { return s + s; }
    int main(int, char** argv) {
      size_t sum = 0;
      for (int i = 0; i < 100; i++) sum += twice(argv[0]).size() + std::wstring(99 + i, 'x').size();
      return sum == 0;
    })");
  sandbox.Must("clang++ -g" + kHooks + "main.cc " + flags + " && CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("main", "twice") == 100);
  for (const Report::Function& function : report.functions) {
    if (function.calls) CHECK_THAT(function.name, !StartsWith("0x") && !StartsWith("_Z"));
  }
}

constexpr std::string_view kDispatched = R"(
  __attribute__((noinline)) static int add_one(int x) { __asm__(""); return x + 1; }
  __attribute__((noinline)) static int is_modern(void) { __asm__(""); return 1; }
  static int (*choose(void))(int) { return is_modern() ? add_one : 0; }
  static int step(int) __attribute__((ifunc("choose")));
  int run(void) {
    int x = 0;
    for (int i = 0; i < 1000; i++) x = step(x);
    return x != 1000;
  })";

TEST_CASE("an ifunc's resolver and its choice run, and are counted", "[calls][builds]") {
  const std::string library = "-g -fPIC -shared core.c -o libcore.so ";
  const std::string user = " && gcc main.c -L. -Wl,-rpath,$PWD ";
  const std::string command =
      GENERATE_REF("gcc -g" + kHooks + "main.c core.c -lprofiler",
                   "gcc -g -O2 -no-pie -Wl,-z,now" + kHooks + "main.c core.c -lprofiler",
                   "gcc -g -static" + kHooks + "main.c core.c -lprofiler",
                   "gcc -g" + kFastCounts + "main.c core.c -lprofiler",
                   "gcc" + kHooks + library + "-lprofiler" + user + "-lcore",
                   "gcc" + kFastCounts + library + "-lprofiler" + user + "-lcore",
                   // The loader relocates this library before ours.
                   "gcc" + kHooks + library + user + "-lprofiler -lcore",
                   "gcc" + kHooks + library + "-lprofiler && gcc opener.c -ldl",
                   "gcc" + kHooks + library + "&& gcc opener.c -ldl -lprofiler",
                   "gcc" + kFastCounts + library + "-lprofiler && gcc opener.c -ldl -lprofiler");
  CAPTURE(command);
  const Sandbox sandbox;
  sandbox.Write("core.c", kDispatched);
  sandbox.Write("main.c", "int run(void); int main(void) { return run(); }");
  sandbox.Write("opener.c", R"(
    #include <dlfcn.h>
    int main(void) { return ((int (*)(void))dlsym(dlopen("./libcore.so", RTLD_NOW), "run"))(); })");
  sandbox.Must(command + " && ./a.out && CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("add_one") == 1000);
  CHECK(report.Calls("choose") == 1);
  CHECK(report.Calls("is_modern") == 1);
  if (command.find("fast_counts") != std::string::npos) return;
  CHECK(report.Calls("run", "add_one") == 1000);
  CHECK(report.Calls("choose", "is_modern") == 1);
}

#ifdef __x86_64__
TEST_CASE("functions that the compiler dispatches are counted under their names",
          "[calls][builds][x86]") {
  const std::string compiler = GENERATE("g++" + kHooks, "g++ -O2 -no-pie -fno-pie" + kHooks,
                                        "g++" + kFastCounts, "clang++ -O2" + kHooks);
  const bool is_library = GENERATE(false, true);
  CAPTURE(compiler, is_library);
  const Sandbox sandbox;
  sandbox.Write("core.cc", R"(
    __attribute__((noinline)) int leaf(int x) { __asm__(""); return x + 1; }
    #if !defined(__clang__) || __clang_major__ >= 14
    __attribute__((target_clones("avx2", "sse4.2", "default")))
    #endif
    int cloned(int x) { return leaf(x); }
    __attribute__((target("default"))) int chosen(int x) { return leaf(x); }
    __attribute__((target("sse4.2"))) int chosen(int x) { return leaf(x) + 1; }
    int run() {
      int x = 0;
      for (int i = 0; i < 30; i++) x = cloned(x);
      for (int i = 0; i < 7; i++) x = chosen(x);
      return x == 0;
    })");
  sandbox.Write("main.cc", "int run(); int main() { return run(); }");
  sandbox.Must(is_library ? compiler + "-g -fPIC -shared core.cc -o libcore.so -lprofiler && " +
                                "g++ main.cc -L. -Wl,-rpath,$PWD -lcore"
                          : compiler + "-g main.cc core.cc -lprofiler");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("cloned") == 30);
  CHECK(report.Calls("chosen") == 7);
  CHECK(report.Calls("leaf") == 37);
  if (compiler.find("fast_counts") != std::string::npos) return;
  CHECK(report.Calls("run", "cloned") == 30);
  CHECK(report.Calls("cloned", "leaf") == 30);
  CHECK(report.Calls("chosen", "leaf") == 7);
}
#endif

TEST_CASE("a row of functions that the linker has folded names them all", "[calls][builds]") {
  const std::string compiler = GENERATE("gcc -g -fuse-ld=gold", "gcc -g -fuse-ld=lld",
                                        "gcc -fuse-ld=lld", "clang -g -fuse-ld=lld -x c++");
  CAPTURE(compiler);
  const Sandbox sandbox;
  sandbox.Write("main.c", R"(
    volatile int sink;
    __attribute__((noinline)) int width(int x) { return sink * x; }
    __attribute__((noinline)) int height(int x) { return sink * x; }
    __attribute__((noinline)) static int left(int x) { return sink + x; }
    __attribute__((noinline)) static int right(int x) { return sink + x; }
    __attribute__((noinline)) int alone(int x) { return sink - x; }
    int main(void) {
      for (int i = 0; i < 100; i++) sink = width(i) + left(i);
      for (int i = 0; i < 7; i++) sink = height(i) + right(i) + alone(i);
    })");
  sandbox.Must(compiler + kHooks + "-O2 -ffunction-sections -Wl,--icf=all main.c -lprofiler && " +
               "CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("main", "height | width") == 107);
  CHECK(report.Calls("main", "left | right") == 107);
  CHECK(report.Calls("main", "alone") == 7);
  CHECK_THAT(sandbox.Run("pprof --text a.out prof").err, Contains("folded identical functions"));
}

TEST_CASE("an alias is not taken for a folded function", "[calls][builds]") {
  const std::string flags = GENERATE("-g -fuse-ld=gold", "-g -fuse-ld=lld", "-fuse-ld=bfd");
  const Sandbox sandbox;
  sandbox.Write("main.c", R"(
    void first(void) {}
    void second(void) __attribute__((alias("first")));
    int main(void) { first(), second(); })");
  sandbox.Must("gcc" + kHooks + flags + " main.c -lprofiler && CPUPROFILE=prof ./a.out");
  CHECK(Report(sandbox, "a.out prof").Calls("first") == 2);
}

}  // namespace
}  // namespace tally::test
