#include <unistd.h>

#include <csignal>

#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

TEST_CASE("the API behaves as gperftools documents it", "[profiler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <google/profiler.h>
    static int accepting;
    static int filter(void *flag) { return *(int *)flag; }
    NOINLINE void kept(void) { accepting = 1, burn(0.1), accepting = 0; }
    NOINLINE void dropped(void) { burn(0.1); }
    int main(void) {
      struct ProfilerState state;
      ProfilerStop(), ProfilerFlush(), ProfilerEnable(), ProfilerDisable(), ProfilerRegisterThread();
      REQUIRE(!ProfilerStart("no/folder") && !ProfilingIsEnabledForAllThreads());
      REQUIRE(ProfilerStart("empty") && access("empty", F_OK) == 0 && !ProfilerStart("other"));
      ProfilerStop();
      REQUIRE(ProfilerStartWithOptions("prof", &(struct ProfilerOptions){filter, &accepting}));
      kept(), dropped();
      ProfilerGetCurrentState(&state);
      REQUIRE(sizeof state == 1048 && state.enabled && strcmp(state.profile_name, "prof") == 0);
      REQUIRE(state.samples_gathered > 5 && state.start_time > time(NULL) - 100);
      ProfilerFlush();
      REQUIRE(system("cp prof flushed") == 0);
      ProfilerStop();
      ProfilerGetCurrentState(&state);
      REQUIRE(!state.enabled && !state.start_time && !state.profile_name[0]);
    })",
               "");
  const Result result = sandbox.Run("./a.out");
  CHECK(result.status == 0);
  CHECK_THAT(result.err, StartsWith("PROFILE: interrupts/evictions/bytes = 0/0/64\n"));
  const Report report(sandbox, "a.out flushed");
  CHECK(report.Seconds("kept") == Approx(0.1).margin(0.03));
  CHECK(report.total == report.Cum("kept"));
}

TEST_CASE("many threads may start and stop at once", "[profiler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    void *toggle(void *unused) {
      for (int i = 0; i < 200; i++) ProfilerStart("prof"), leaf(), ProfilerFlush(), ProfilerStop();
      return unused;
    }
    int main(void) {
      pthread_t threads[4];
      for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, toggle, NULL);
      for (int i = 0; i < 20; i++) if (fork() == 0) leaf(), _exit(0); else wait(NULL);
      for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
      REQUIRE(ProfilerStart("prof"));
      leaf();
    })");
  CHECK(sandbox.Run("CPUPROFILE_FREQUENCY=4000 ./a.out", 60).status == 0);
  CHECK(Report(sandbox, "a.out prof").total_calls == 1);
}

TEST_CASE("CPUPROFILESIGNAL toggles numbered profiles", "[profiler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    int main(void) { leaf(), raise(12), leaf(), raise(12), leaf(), raise(12), leaf(), leaf(); })");
  CHECK_THAT(sandbox.Must("CPUPROFILE=prof CPUPROFILESIGNAL=12 ./a.out 2>&1"),
             StartsWith("Using signal 12 as cpu profiling switch\n"));
  CHECK(Report(sandbox, "a.out prof.0").total_calls == 1);
  CHECK(Report(sandbox, "a.out prof.1").total_calls == 2);
  const Result bad = sandbox.Run("CPUPROFILE=prof CPUPROFILESIGNAL=99 ./a.out");
  CHECK(bad.status == 128 + SIGABRT);
  CHECK_THAT(bad.err, StartsWith("Signal number 99 is invalid\n"));
}

TEST_CASE("the environment chooses the file's name and format", "[profiler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, "int main(void) { leaf(); }");
  const auto files = [&](const std::string& variables) {
    return sandbox.Must("rm -f p*; env " + variables + " ./a.out; ls -d p* 2>/dev/null || true");
  };
  CHECK(files("CPUPROFILE=").empty());
  CHECK(files("CPUPROFILE=$'p\\r'") == "p\n");
  CHECK(files("CPUPROFILE='p ö'") == "p ö\n");
  CHECK(files("CPUPROFILE=p PMIX_RANK=3") == "p.rank-3\n");
  CHECK(files("CPUPROFILE=p SLURM_JOB_ID=1 SLURM_PROCID=4") == "p.slurmid-4\n");
  CHECK_THAT(files("CPUPROFILE=p CPUPROFILE_USE_PID=1"), Matches("p_\\d+\n"));
  CHECK_THAT(sandbox.Must("CPUPROFILE=p CPUPROFILE_FORMAT=pb ./a.out 2>&1"),
             StartsWith("tallyprof: ignoring CPUPROFILE_FORMAT=pb, which is not auto"));
  files("CPUPROFILE=p CPUPROFILE_FORMAT=' Legacy' CPUPROFILE_FREQUENCY=9000");
  CHECK(NumbersIn(sandbox.Must("od -An -tu8 -N40 p")) == std::vector<int64_t>{0, 3, 0, 250, 0});
  CHECK(Report(sandbox, "a.out p").lost.begin()->second == 2);
}

TEST_CASE("a setuid program ignores CPUPROFILE", "[profiler]") {
  if (getuid() != 0) {
    WARN("only root can make a setuid program");
    return;
  }
  const Sandbox sandbox;
  BuildProgram(sandbox, "int main(void) { return geteuid() == getuid(); }", "-static");
  sandbox.Must("chmod 777 . && CPUPROFILE=prof setpriv --euid 65534 ./a.out");
  CHECK_FALSE(sandbox.Has("prof"));
}

TEST_CASE("the program sees only its own signal actions, mask and stack", "[profiler]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", R"(
    static volatile int own_signals;
    void count(int signal) { own_signals++; }
    void *show(void *unused) {
      sigset_t mask;
      stack_t stack;
      pthread_sigmask(SIG_BLOCK, NULL, &mask), sigaltstack(NULL, &stack);
      printf("stack %d\n", stack.ss_flags);
      for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf("%d %d %d %x\n", number, sigismember(&mask, number),
               action.sa_handler == count ? 2 : (int)(long)action.sa_handler, action.sa_flags & ~0x4000000);
      }
      return unused;
    }
    int main(int argc, char **argv) {
      if (show(NULL), argc > 1) return 0;
      printf("%d\n", signal(SIGPROF, count) == SIG_DFL && signal(SIGABRT, count) == SIG_DFL);
      burn(0.1), raise(SIGPROF), printf("own %d\n", own_signals);
      sigset_t all;
      pthread_t thread;
      sigfillset(&all), sigprocmask(SIG_SETMASK, &all, NULL);
      pthread_create(&thread, NULL, show, NULL), pthread_join(thread, NULL);
      raise(SIGPROF), printf("own %d\n", own_signals);
      sigprocmask(SIG_UNBLOCK, &all, NULL), printf("own %d\n", own_signals);
      sigprocmask(SIG_BLOCK, &all, NULL), signal(SIGPROF, SIG_IGN), fflush(stdout);
      execl(argv[0], "", "again", NULL);
    })");
  const std::string alone = sandbox.Must("gcc main.c && ./a.out");
  CHECK(sandbox.Must("CPUPROFILE=prof LD_PRELOAD=libprofiler.so ./a.out") == alone);
  CHECK(Report(sandbox, "a.out prof").Seconds("main") == Approx(0.1).margin(0.03));
}

TEST_CASE("a handler that is on the sampling signal first turns sampling off", "[profiler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    void own(int signal) { abort(); }
    int main(void) { signal(SIGPROF, own), ProfilerStart("prof"), leaf(), burn(0.1); })");
  CHECK_THAT(sandbox.Must("./a.out 2>&1"),
             StartsWith("Disabling profiler because signal 27 handler is already in use.\n"));
  CHECK(Report(sandbox, "a.out prof").Calls("leaf") == 1);
  sandbox.Must("CPUPROFILE_TIMER_SIGNAL=40 ./a.out");
  CHECK(Report(sandbox, "a.out prof").Seconds("burn") == Approx(0.1).margin(0.03));
}

TEST_CASE("Ctrl-C in a profiled Python still raises KeyboardInterrupt", "[profiler]") {
  const Sandbox sandbox;
  sandbox.Write("script.py",
                "import os, time\ntry:\n os.kill(os.getpid(), 2); time.sleep(9)\n"
                "except KeyboardInterrupt:\n print('interrupted')\n");
  CHECK(sandbox.Must("env --default-signal=INT CPUPROFILE=prof LD_PRELOAD=libprofiler.so "
                     "/usr/bin/python3 script.py") == "interrupted\n");
  CHECK_FALSE(sandbox.Read("prof").empty());
}

TEST_CASE("dlopen keeps the caller's search path", "[profiler]") {
  const Sandbox sandbox;
  sandbox.Must("mkdir private && gcc -shared -x c /dev/null -o private/libhidden.so");
  BuildProgram(sandbox,
               R"(int main(void) { return dlerror() || !dlopen("libhidden.so", RTLD_NOW); })",
               "-Wl,--enable-new-dtags,-rpath,$PWD/private");
  CHECK(sandbox.Run("CPUPROFILE=prof ./a.out").status == 0);
}

TEST_CASE("libprofiler needs only the C library", "[profiler]") {
  CHECK(
      Sandbox().Must("readelf -d $TALLY_PREFIX/lib/libprofiler.so.0 | grep -o 'lib[a-z+_]*\\.so' | "
                     "grep -v -e libpthread -e libdl") == "libc.so\nlibprofiler.so\n");
}

}  // namespace
}  // namespace tally::test
