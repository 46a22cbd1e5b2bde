#include "tests/lib/sampler/known_waits.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

TEST_CASE("each state's time is that of the thread's own clocks", "[wall][states]") {
  const Sandbox sandbox;
  sandbox.Must(kBuildWaits + GENERATE("", "-O0"));
  CheckKnownWaits(sandbox,
                  sandbox.Must("echo | CPUPROFILE_FREQUENCY=250 tallyprof --wall -o p ./waits"));
  CHECK_THAT(sandbox.Must("pprof --states p | grep ' locks$' | tr -s ' '"),
             Matches(R"( \S+s \S+ \S+ \S+s \. \. \. locks\n)"));
  CHECK(Report(sandbox, "--state=' I/O' p").Seconds("reads") > 0.5);
  CHECK_THAT(sandbox.Run("pprof --text --state=idle p").err, Contains("running, core, lock, io"));
}

TEST_CASE("a sleep lasts, and is its caller's, however that was built", "[wall][states]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    NOINLINE int nap(void) { return usleep(300000) + 1; }
    int main(void) { return !nap(); })",
               GENERATE(std::string("-O2"), "-O2" + kHooks, kFastCounts, std::string("-static")));
  sandbox.Must("CPUPROFILE_WALL=1 CPUPROFILE=p ./a.out");
  const Report report(sandbox, "--state=sleep a.out p");
  CHECK(report.Seconds("nap") > 0.27);
  CHECK(report.Cum("main") == report.Cum("nap"));
  CHECK(report.lost.empty());
}

TEST_CASE("a wait in vfork or in a signal's handler has a whole stack", "[wall][states]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    NOINLINE void spawn(void) { if (vfork() == 0) usleep(100000), _exit(0); }
    void handle(int number) { usleep(100000), leaf(); }
    int main(void) { spawn(), signal(SIGUSR1, handle), raise(SIGUSR1); })",
               "-O2");
  sandbox.Must("CPUPROFILE_WALL=1 CPUPROFILE=p ./a.out");
  const Report report(sandbox, "--sample_index=wall --focus=^main p");
  CHECK(report.Seconds("spawn") > 0.05);
  CHECK(report.Seconds("handle") > 0.05);
}

TEST_CASE("3,000 idle threads do not swamp a busy one", "[wall][states]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    NOINLINE void* idle(void* unused) { pause(), _Exit(1); }
    int main(void) {
      pthread_attr_t small;
      pthread_t thread;
      pthread_attr_init(&small), pthread_attr_setstacksize(&small, 256 << 10);
      for (int i = 0; i < 3000; ++i) REQUIRE(pthread_create(&thread, &small, idle, 0) == 0);
      burn(0.3);
    })",
               "-O1 -pthread");
  sandbox.Must("ulimit -t 5; tallyprof --wall -o p ./a.out");
  CHECK(Report(sandbox, "--state=sleep p").Seconds("idle") > 3000 * 0.25);
}

TEST_CASE("looking at threads is safe while they end and unload their code", "[wall][states]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "part.c", "void doze(void) { usleep(300), leaf(); }");
  sandbox.Must("gcc -g -shared -fPIC part.c -o part.so");
  BuildProgram(sandbox, R"(
    void* visit(void* unused) {
      void* part = dlopen("./part.so", RTLD_NOW);
      ((void (*)(void))dlsym(part, "doze"))();
      return dlclose(part), unused;
    }
    int main(void) {
      const int lowest = dup(0);
      for (int round = 0; round < 1000; ++round) {
        pthread_t thread;
        pthread_create(&thread, 0, visit, 0), pthread_join(thread, 0);
        REQUIRE(close(lowest) == 0 && dup(0) == lowest);
      }
    })",
               "-pthread -lprofiler -ldl");
  const std::string run = "CPUPROFILE_FREQUENCY=4000 CPUPROFILE_WALL=1 CPUPROFILE=p ./a.out";
  sandbox.Must(run);
  CHECK(Report(sandbox, "--state=sleep p").Cum("visit") > 0);
  CHECK(Report(sandbox, "--state=sleep p").Cum("doze") > 0);

  // As with -ldl before -lprofiler, where that library has dlclose.
  WriteProgram(sandbox, "other.c", R"(
    int dlclose(void* library) {
      static int (*real)(void*);
      if (real == NULL) real = dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlclose");
      return real(library);
    })");
  sandbox.Must("gcc -shared -fPIC other.c -o other.so -ldl && LD_PRELOAD=./other.so " + run);
  const Report cut(sandbox, "--state=sleep p");
  CHECK((cut.Cum("usleep") > 0 && cut.Cum("doze") == 0));
  REQUIRE(cut.lost.size() == 1);
  CHECK_THAT(cut.lost.begin()->first, Contains("beyond libraries from dlopen"));
}

TEST_CASE("a profile without states or locks says how to get them", "[wall]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, "int main(void) { burn(0.05); }");
  sandbox.Must("CPUPROFILE=p ./a.out");
  CHECK_THAT(sandbox.Run("pprof --states p").err, Contains("tallyprof --wall"));
  CHECK_THAT(sandbox.Run("pprof --locks p").err, Contains("tallyprof --contention"));
}

}  // namespace
}  // namespace tally::test
