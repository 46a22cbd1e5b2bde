#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

TEST_CASE("totals agree with the process's CPU time, also for very short threads", "[sampler]") {
  const std::string frequency = GENERATE("7", "100", "4000");
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    void *brief(void *unused) { return burn(0.0005), unused; }
    int main(void) {
      for (int i = 0; i < 500; i++) { pthread_t t; pthread_create(&t, 0, brief, 0), pthread_join(t, 0); }
      printf("%.0f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID) * 1e9);
    })",
               "");
  const auto used =
      NumbersIn(sandbox.Must("CPUPROFILE=prof CPUPROFILE_FREQUENCY=" + frequency + " ./a.out"));
  const double period = 1e9 / std::stod(frequency);
  CHECK(Report(sandbox, "a.out prof").total ==
        Approx(used.at(0)).margin(0.1 * used.at(0) + 3 * period));
}

TEST_CASE("time in system calls goes to their caller at any frequency", "[sampler]") {
  const std::string frequency = GENERATE("250", "2000");
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    NOINLINE void in_kernel(int zero) {
      static char buffer[1 << 20];
      FOR_CPU_SECONDS(0.3) KEEP(read(zero, buffer, sizeof buffer));
    }
    NOINLINE void in_user(void) { burn(0.3); }
    int main(void) { in_kernel(open("/dev/zero", O_RDONLY)), in_user(); })",
               "");
  sandbox.Must("CPUPROFILE=prof CPUPROFILE_FREQUENCY=" + frequency + " ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Seconds("in_kernel") == Approx(0.3).margin(0.05));
  CHECK(report.Seconds("in_user") == Approx(0.3).margin(0.05));
}

TEST_CASE("time that no tick sees is not given to the next function", "[sampler]") {
  const std::string frequency = GENERATE("100", "250", "2000");
  CAPTURE(frequency);
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    // Works in the kernel from just after each tick, and sleeps through the next.
    NOINLINE void between_ticks(int zero) {
      static char buffer[1 << 18];
      struct timespec tick;
      clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
      for (double end = thread_seconds() + 0.1; thread_seconds() < end;) {
        const double last = seconds_on(CLOCK_MONOTONIC_COARSE);
        while (seconds_on(CLOCK_MONOTONIC_COARSE) == last) usleep(100);
        const double until = seconds_on(CLOCK_MONOTONIC) + tick.tv_nsec / 2e9;
        while (seconds_on(CLOCK_MONOTONIC) < until) KEEP(read(zero, buffer, sizeof buffer));
      }
    }
    double used;  // More than was asked for, if the machine stalls.
    NOINLINE void in_user(void) { used -= thread_seconds(), burn(0.1), used += thread_seconds(); }
    int main(void) {
      for (int i = 0; i < 2; i++) between_ticks(open("/dev/zero", O_RDONLY)), in_user();
      printf("%f", used);
    })",
               "");
  const double used =
      std::stod(sandbox.Must("CPUPROFILE=prof CPUPROFILE_FREQUENCY=" + frequency + " ./a.out"));
  const Report report(sandbox, "a.out prof");
  CHECK(report.Seconds("in_user") == Approx(used).margin(0.06));
  CHECK(report.total >= 390'000'000);
}

TEST_CASE("a profiler that comes by dlopen samples earlier and later threads", "[sampler]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", R"(
    static pthread_barrier_t loaded;
    void *earlier(void *unused) { return pthread_barrier_wait(&loaded), burn(0.3), unused; }
    void *later(void *unused) { return burn(0.3), unused; }
    int main(void) {
      pthread_t thread;
      pthread_barrier_init(&loaded, NULL, 2), pthread_create(&thread, NULL, earlier, NULL);
      dlclose(dlopen("libprofiler.so", RTLD_NOW));
      pthread_barrier_wait(&loaded), pthread_join(thread, NULL);
      pthread_create(&thread, NULL, later, NULL), pthread_join(thread, NULL);
    })");
  sandbox.Must("gcc -g main.c && CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Seconds("earlier") == Approx(0.3).margin(0.05));
  CHECK(report.Seconds("later") == Approx(0.27).margin(0.08));
}

TEST_CASE("samples inside malloc, the loader and a throw disturb nothing", "[sampler]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.cc", R"(
    NOINLINE void thrower() { throw 1; }
    void *churn(void *unused) {
      FOR_CPU_SECONDS(0.3) {
        try { thrower(); } catch (int) {}
        free(malloc(100000));
        dlclose(dlopen("libresolv.so.2", RTLD_NOW));
      }
      return unused;
    }
    int main() { pthread_t t; pthread_create(&t, 0, churn, 0), churn(0), pthread_join(t, 0); })");
  sandbox.Must("g++ -O2" + kHooks +
               "main.cc -lprofiler && CPUPROFILE=prof CPUPROFILE_FREQUENCY=4000 ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Seconds("churn") + report.Seconds("[instrumentation overhead]") > 0.45);
}

TEST_CASE("time in the hooks has a row of its own", "[sampler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, "int main(void) { for (int i = 0; i < 30000000; i++) leaf(); }",
               kHooks + "-O2");
  sandbox.Must("CPUPROFILE=prof CPUPROFILE_FREQUENCY=1000 ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Flat("[instrumentation overhead]") > report.total / 3);
  for (const auto& row : report.functions) CHECK_THAT(row.name, !Contains("__cyg_profile"));
}

TEST_CASE("the upkeep of counts at a longjmp is overhead too", "[sampler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    static jmp_buf caught;
    NOINLINE void descend(int depth) { depth == 0 ? longjmp(caught, 1) : descend(depth - 1); }
    int main(void) {
      for (volatile int i = 0; i < 1000000; i++) if (setjmp(caught) == 0) descend(8);
    })");
  sandbox.Must("CPUPROFILE=prof CPUPROFILE_FREQUENCY=1000 ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("descend") == 9'000'000);
  for (const auto& row : report.functions) {
    CHECK_THAT(row.name, !Contains("ShadowStack") && !Contains("ThreadCalls"));
  }
}

TEST_CASE("wall time shows where a thousand threads wait", "[sampler][wall]") {
  const bool by_signal = GENERATE(false, true);
  const Sandbox sandbox;
  sandbox.Must("gcc -g $TALLY_SOURCE/tests/lib/sampler/programs/waiting_server.c" +
               (by_signal ? " " : kHooks + "-O2 ") + "-lprofiler");
  const std::string setting =
      by_signal ? "CPUPROFILE_REALTIME=0 CPUPROFILE_FREQUENCY=20" : "CPUPROFILE_WALL=1";
  const auto measured = NumbersIn(sandbox.Must(setting + " CPUPROFILE=prof ./a.out"));
  const Report report(sandbox, "--sample_index=wall --tagfocus=server a.out prof");
  CHECK(report.Cum("take_lock") == Approx(measured.at(0)).epsilon(0.1));
  CHECK(report.Cum("rest") == Approx(measured.at(1)).epsilon(0.1));
  if (!by_signal) CHECK(measured.at(2) == 0);
  // Where nothing is instrumented, no report may claim that there were 0 calls.
  CHECK(report.total_calls.has_value() == !by_signal);
}

TEST_CASE("wall-time signals never reach the program's sigwait", "[sampler][wall]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    int main(void) {
      sigset_t all;
      int number;
      sigfillset(&all), sigprocmask(SIG_BLOCK, &all, NULL), ualarm(200000, 0);
      return sigwait(&all, &number) != 0 || number != SIGALRM;
    })",
               "");
  CHECK(sandbox.Run("CPUPROFILE_REALTIME=1 CPUPROFILE=prof ./a.out").status == 0);
  CHECK(Report(sandbox, "a.out prof").Seconds("main") > 0.15);
}

TEST_CASE("a thread that forks every millisecond is sampled", "[sampler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    NOINLINE void between_forks(void) { burn(0.001); }
    int main(void) {
      // It does not wait: on a busy machine, a thread that keeps waking runs between the ticks.
      signal(SIGCHLD, SIG_IGN);
      for (int turn = 0; turn < 500; turn++) {
        between_forks();
        if (fork() == 0) raise(SIGKILL);
      }
    })",
               "");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Cum("main") > 0.8 * report.total);
  CHECK(report.Cum("between_forks") > 0);
}

}  // namespace
}  // namespace tally::test
