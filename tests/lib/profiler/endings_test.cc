// However a process ends, its profile is written and it ends as it would have.
#include <csignal>

#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

constexpr const char* kHelpers = R"(
  NOINLINE int overflow(volatile int depth) { return depth < 0 ? 0 : overflow(depth + 1) + 1; }
  void *overflow_thread(void *unused) { return overflow(0), unused; }
  void *crash(void *unused) { return *(void *volatile *)unused; }
  void returns(int signal) {}
  void raises_again(int number) { signal(number, SIG_DFL), raise(number); }
  void raises(int number) { raise(number); }
  void block_all(void) { sigset_t all; sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, NULL); }
  void in_thread(void *(*body)(void *)) { pthread_t t; pthread_create(&t, 0, body, 0), pthread_join(t, 0); }
  void fill_error_pipe(void) {
    int ends[2];
    pipe2(ends, O_NONBLOCK);
    while (write(ends[1], "x", 1) == 1) continue;
    fcntl(ends[1], F_SETFL, 0), dup2(ends[1], 2);
  }
  void on(int number, void (*handler)(int), int flags) {
    static char small[8192];
    if (flags & SA_ONSTACK) sigaltstack(&(stack_t){.ss_sp = small, .ss_size = sizeof small}, NULL);
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
  })";

TEST_CASE("the profile is written however the process ends", "[profiler]") {
  const std::vector<std::pair<std::string, int>> endings = {
      {"raise(SIGTERM)", 128 + SIGTERM},
      {"kill(getpid(), SIGHUP), pause()", 128 + SIGHUP},
      {"signal(SIGINT, SIG_DFL), raise(SIGINT)", 128 + SIGINT},
      {"raise(SIGPWR)", 128 + SIGPWR},
      {"raise(SIGIO)", 128 + SIGIO},
      {"raise(SIGSTKFLT)", 128 + SIGSTKFLT},
      {"raise(SIGRTMIN)", 128 + SIGRTMIN},
      {"raise(SIGRTMAX)", 128 + SIGRTMAX},
      {"abort()", 128 + SIGABRT},
      {"on(SIGABRT, returns, 0), abort()", 128 + SIGABRT},
      {"crash(NULL)", 128 + SIGSEGV},
      {"overflow(0)", 128 + SIGSEGV},
      {"in_thread(overflow_thread)", 128 + SIGSEGV},
      {"block_all(), in_thread(crash)", 128 + SIGSEGV},
      {"on(SIGSEGV, raises_again, SA_ONSTACK), overflow(0)", 128 + SIGSEGV},
      {"on(SIGSEGV, returns, SA_RESETHAND), crash(NULL)", 128 + SIGSEGV},
      {"on(SIGTERM, raises, SA_RESETHAND | SA_NODEFER), raise(SIGTERM)", 128 + SIGTERM},
      {"sysv_signal(SIGTERM, raises), raise(SIGTERM)", 128 + SIGTERM},
      {"on(SIGTERM, SIG_IGN, 0), raise(SIGTERM), exit(5)", 5},
      {"on(SIGTERM, returns, 0), raise(SIGTERM), exit(5)", 5},
      {"_exit(6)", 6},
      {"daemon(1, 0), _exit(3)", 0},
      {"fill_error_pipe(), raise(SIGTERM)", 128 + SIGTERM},
      {"_Exit(7)", 7},
      {"quick_exit(8)", 8},
      {"pthread_exit(NULL)", 0},
      {R"(execlp("sh", "sh", "-c", "exit 9", NULL))", 9},
      {R"(execle("/bin/sh", "sh", "-c", "exit $X", NULL, (char *[]){"X=10", NULL}))", 10},
  };
  std::string cases;
  for (size_t at = 0; at < endings.size(); ++at) {
    cases += "case " + std::to_string(at) + ": " + endings[at].first + "; break;\n";
  }
  const std::string link = GENERATE("", "-static");
  const Sandbox sandbox;
  BuildProgram(sandbox,
               kHelpers + ("int main(int count, char **words) { leaf(), leaf();\n"
                           "switch (atoi(words[1])) {" +
                           cases + "} return 99; }"),
               kHooks + link);
  for (size_t at = 0; at < endings.size(); ++at) {
    CAPTURE(link, endings[at].first);
    CHECK(sandbox.Run("ulimit -s 1024; CPUPROFILE=prof ./a.out " + std::to_string(at), 20).status ==
          endings[at].second);
    CHECK(Report(sandbox, "a.out prof").Calls("main", "leaf") == 2);
  }
}

TEST_CASE("profiling goes on after a failed exec", "[profiler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    NOINLINE void later(void) { burn(0.2); }
    int main(void) {
      leaf();
      REQUIRE(execl("/", "/", NULL) == -1 && errno == EACCES);
      REQUIRE(execlp("no-such-program", "x", NULL) == -1 && errno == ENOENT);
      leaf(), later();
    })");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "a.out prof");
  CHECK(report.Calls("leaf") == 2);
  CHECK(report.Seconds("later") == Approx(0.2).margin(0.05));
}

TEST_CASE("a program that a process executes never overwrites its profile", "[profiler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    NOINLINE void successor(void) { KEEP(0); }
    int main(int count, char **words) {
      if (count > 1) return successor(), 0;
      const pid_t worker = fork();
      if (worker == 0) leaf(), execl(words[0], "", "again", NULL);
      const pid_t idler = fork();
      if (idler == 0) execl(words[0], "", "again", NULL);
      wait(NULL), wait(NULL);
      printf("%d %d %d\n", worker, idler, getpid()), fflush(stdout);
      execle(words[0], "", "again", NULL, (char *[]){"CPUPROFILE=prof", getenv("LD_LIBRARY_PATH") - 16, NULL});
    })");
  const auto pids = NumbersIn(sandbox.Must("CPUPROFILE=prof ./a.out"));
  const auto of = [&](int process, const char* suffix = "") {
    return Report(sandbox, "a.out prof_" + std::to_string(pids.at(process)) + suffix);
  };
  CHECK(Report(sandbox, "a.out prof").Calls("successor") == 0);
  CHECK(of(0).total_calls == 1);
  CHECK(of(0, "_2").Calls("successor") == 1);
  CHECK(of(1).Calls("successor") == 1);
  CHECK(of(2).Calls("successor") == 1);
}

TEST_CASE("a child's redirected output holds nothing of ours", "[profiler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    int main(void) {
      if (fork() == 0) leaf(), dup2(1, 2), execlp("echo", "echo", "42", NULL);
      if (fork() == 0) leaf(), dup2(1, 2), _exit(0);
      wait(NULL), wait(NULL);
    })");
  CHECK(sandbox.Must("CPUPROFILE=prof ./a.out") == "42\n");
}

TEST_CASE("a sample survives cancellation and a tiny alternate stack", "[profiler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <sys/mman.h>
    #ifdef _SC_MINSIGSTKSZ
    #define LEAST_STACK sysconf(_SC_MINSIGSTKSZ)
    #else
    #define LEAST_STACK MINSIGSTKSZ
    #endif
    NOINLINE void spin(int depth) { if (depth > 0) spin(depth - 1); for (;;) KEEP(0); }
    void *victim(void *unused) {
      pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL), spin(1500);
      return unused;
    }
    int main(void) {
      char *pages = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      stack_t tiny = {.ss_sp = pages + (1 << 16), .ss_size = LEAST_STACK}, seen;
      REQUIRE(mprotect(pages, 1 << 16, PROT_NONE) == 0 && sigaltstack(&tiny, NULL) == 0);
      REQUIRE(sigaltstack(NULL, &seen) == 0 && seen.ss_sp == tiny.ss_sp);
      for (int round = 0; round < 100; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, victim, NULL), burn(0.002);
        pthread_cancel(thread), pthread_join(thread, NULL);
      }
    })",
               "");
  CHECK(sandbox.Run("CPUPROFILE=prof CPUPROFILE_FREQUENCY=4000 ./a.out", 30).status == 0);
}

TEST_CASE("snapshots survive SIGKILL, and cut no sleep short", "[profiler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    int main(int count, char **words) {
      leaf(), leaf(), leaf();
      REQUIRE(chdir("/") == 0 && usleep(600000) == 0);
      if (count > 1) pthread_exit(NULL);
      raise(SIGKILL);
    })");
  CHECK(sandbox.Run("CPUPROFILE=prof CPUPROFILE_INTERVAL=0.1 ./a.out").status == 128 + SIGKILL);
  CHECK(Report(sandbox, "a.out prof").Calls("leaf") == 3);
  CHECK(sandbox.Run("CPUPROFILE=prof CPUPROFILE_INTERVAL=0.1 ./a.out last-thread", 20).status == 0);
  CHECK(sandbox.Must("ls prof*") == "prof\n");
}

TEST_CASE("trouble with the file gives the right file or one clear line", "[profiler]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    int main(int count, char **words) {
      leaf();
      const int first_free = open("own", O_WRONLY | O_CREAT, 0666);
      REQUIRE(first_free == 3 && chdir("/") == 0);
      if (words[1][0] == 'c') for (int other = 4; other < 1024; other++) dup2(first_free, other);
      if (words[1][0] == 'u' && getuid() == 0) REQUIRE(setuid(65534) == 0);
      if (words[1][0] == 'l') setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, 100});
    })");
  for (const std::string trouble : {"closed", "unprivileged"}) {
    sandbox.Must("CPUPROFILE=prof ./a.out " + trouble);
    CHECK(Report(sandbox, "a.out prof").Calls("leaf") == 1);
    CHECK(sandbox.Read("own").empty());
  }
  CHECK(sandbox.Must("CPUPROFILE=/dev/full ./a.out - 2>&1") ==
        "tallyprof: cannot write the profile '/dev/full': No space left on device\n");
  CHECK_THAT(sandbox.Must("CPUPROFILE=prof ./a.out limited 2>&1 | cat"),
             EndsWith("File too large\n"));
  sandbox.Must("CPUPROFILE=/dev/stdout ./a.out - | cat >piped");
  CHECK(Report(sandbox, "a.out piped").Calls("leaf") == 1);
  const Result refused = sandbox.Run("CPUPROFILE=no/folder ./a.out -");
  CHECK(refused.status == 128 + SIGABRT);
  CHECK_THAT(refused.err, StartsWith("Can't turn on cpu profiling for 'no/folder': No such file"));
}

}  // namespace
}  // namespace tally::test
