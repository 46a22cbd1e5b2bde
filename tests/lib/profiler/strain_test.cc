// Programs that are hard on a profiler: it must neither stop them nor grow faster than they do.
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

const std::string kWorkloads = " $TALLY_SOURCE/tools/bench/workloads/";

TEST_CASE("a program whose malloc is locked across fork can fork", "[strain]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <pty.h>
    void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), __libc_free(void *);
    static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER;
    static void take(void) { pthread_mutex_lock(&heap); }
    static void give(void) { pthread_mutex_unlock(&heap); }
    void *malloc(size_t size) { take(); void *p = __libc_malloc(size); return give(), p; }
    void *calloc(size_t n, size_t size) { take(); void *p = __libc_calloc(n, size); return give(), p; }
    void free(void *p) { take(), __libc_free(p), give(); }
    int main(void) {
      int status, master;
      pthread_atfork(take, give, give);
    #if __GLIBC_PREREQ(2, 34)
      if (forkpty(&master, NULL, NULL, NULL) == 0) _exit(0);
      wait(&status);
    #endif
      if (fork() == 0) for (leaf();; usleep(10000)) if (access("seen", F_OK) == 0) raise(SIGKILL);
      wait(&status);
    })");
  // The child's snapshot shows that it has its thread.
  sandbox.Must(R"(CPUPROFILE=p CPUPROFILE_INTERVAL=0.05 timeout -s KILL 60 ./a.out &
    until pprof --text p_* 2>&1 | grep -w leaf || ! kill -0 $!; do sleep 0.05; done
    touch seen; wait $!)");
}

TEST_CASE("a handler gets as much stack as it would have had", "[strain]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    static size_t room;
    void handler(int number) { for (volatile char *p = alloca(room), *q = p + room; q > p; q -= 512) q[-1] = 1; }
    void *raise_all(void *unused) { return raise(SIGUSR1), raise(SIGPROF), unused; }
    int main(void) {
      sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
      signal(SIGPROF, handler);
      room = 7 << 20, raise_all(NULL);
      pthread_attr_t large;
      pthread_t thread;
      pthread_attr_init(&large), pthread_attr_setstacksize(&large, 32 << 20);
      room = 30 << 20, pthread_create(&thread, &large, raise_all, NULL), pthread_join(thread, NULL);
      static char own[64 << 10];
      sigaltstack(&(stack_t){.ss_sp = own, .ss_size = sizeof own}, NULL);
      room = 7 << 20, raise(SIGPROF);
    })",
               "");
  sandbox.Must("ulimit -s 8192; CPUPROFILE=p ./a.out");
  sandbox.Must("ulimit -s 8192 -v 2000000; CPUPROFILE=p ./a.out");
}

TEST_CASE("mlockall locks the program's memory, and not our sparse pages", "[strain][fast]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <sys/mman.h>
    static pthread_barrier_t all;
    static char before[8 << 20];
    void *work(void *unused) { return leaf(), pthread_barrier_wait(&all), pause(), unused; }
    int is_resident(char *start) {
      unsigned char state;
      return mincore((void *)((size_t)start & -4096), 1, &state) == 0 && state & 1;
    }
    int main(void) {
      if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) return puts("0"), 0;
      char *after = mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      REQUIRE(is_resident(before + (4 << 20)) && is_resident(after));
      pthread_attr_t small;
      pthread_t thread;
      pthread_attr_init(&small), pthread_attr_setstacksize(&small, 128 << 10);
      pthread_barrier_init(&all, NULL, 9);
      for (int i = 0; i < 8; i++) REQUIRE(pthread_create(&thread, &small, work, NULL) == 0);
      pthread_barrier_wait(&all);
      long pages = 0;
      REQUIRE(fscanf(fopen("/proc/self/statm", "r"), "%*d %ld", &pages) == 1);
      printf("%ld\n", pages * getpagesize() >> 20);
    })",
               kFastCounts);
  const int64_t megabytes = NumbersIn(sandbox.Must("CPUPROFILE=p ./a.out")).at(0);
  if (megabytes == 0) {
    WARN("this user may not lock memory");
    return;
  }
  CHECK(megabytes < 40);
  CHECK(Report(sandbox, "a.out p").Calls("leaf") == 8);
}

TEST_CASE("our sparse pages do not count against the limit on locked memory", "[strain]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <sys/mman.h>
    int main(void) {
      if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20}) != 0) return 0;
      if (getuid() == 0) REQUIRE(setuid(65534) == 0);
      REQUIRE(mlockall(MCL_CURRENT) == 0 && munlockall() == 0);
      mmap(NULL, 8 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      REQUIRE(mlockall(MCL_CURRENT) == -1 && errno == ENOMEM);
    })",
               "");
  sandbox.Must("CPUPROFILE=p ./a.out");
}

TEST_CASE("the time of many short processes is in their profiles", "[strain]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    int main(int count, char **words) {
      if (count > 1) return burn(0.007), 0;
      for (int i = 0; i < 300; i++) {
        if (fork() == 0) burn(0.007), i % 2 ? exit(0) : execl("/bin/true", "true", NULL);
        wait(NULL);
      }
      struct rusage used;
      getrusage(RUSAGE_CHILDREN, &used);
      printf("%ld\n", (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 +
                          used.ru_utime.tv_usec + used.ru_stime.tv_usec);
    })",
               "");
  const double used =
      static_cast<double>(NumbersIn(sandbox.Must("CPUPROFILE=p ./a.out")).at(0)) / 1e6;
  const double seconds = static_cast<double>(Report(sandbox, "a.out p_*").total) / 1e9;
  // Each is rounded at random, which over 300 comes to 0.08 s.
  CHECK(seconds > 2.1 - 0.4);
  CHECK(seconds < used + 0.4);
  sandbox.Must("CPUPROFILE=alone ./a.out once");
  CHECK(Report(sandbox, "a.out alone").total > 0);
}

// Instructions are counted, since time would vary with the load.
TEST_CASE("each further plugin costs the same", "[strain]") {
  const std::string naming = GENERATE("absolute", "relative", "same");
  const Sandbox sandbox;
  sandbox.Must("gcc -O2 -finstrument-functions" + kWorkloads + R"(plugins.c -ldl -lprofiler
    gcc -O2 -finstrument-functions -shared -fPIC -DPLUGIN -Wl,--build-id=0x0123456789abcdef)" +
               kWorkloads + "plugins.c -o plugin.so");
  const auto instructions = [&](int plugins) {
    const int64_t count =
        NumbersIn(sandbox.Must("CPUPROFILE=p valgrind -q --tool=cachegrind --cache-sim=no "
                               "--cachegrind-out-file=out ./a.out " +
                               naming + ' ' + std::to_string(plugins) +
                               " >&2; sed -n 's/^summary://p' out"))
            .at(0);
    return static_cast<double>(count);
  };
  const double few = instructions(1), more = instructions(201), most = instructions(401);
  CAPTURE(naming);
  CHECK(most - more < 1.15 * (more - few));
  CHECK(Report(sandbox, "a.out p").total_calls >= 2 * 401);
}

TEST_CASE("a snapshot of a large profile does not stop the program's thread", "[strain]") {
  const Sandbox sandbox;
  sandbox.Must("gcc -finstrument-functions" + kWorkloads + "many_edges.c -lprofiler");
  const auto microseconds =
      NumbersIn(sandbox.Must("CPUPROFILE=p CPUPROFILE_CONTEXTS=1 CPUPROFILE_INTERVAL=0.5 ./a.out"));
  CHECK(microseconds.at(0) < 200'000);
  CHECK(Report(sandbox, "a.out p").total_calls == microseconds.at(1));
}

TEST_CASE("snapshots lose no call of threads that come and go", "[strain]") {
  const std::string flags = GENERATE(kHooks, kFastCounts);
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    void *work(void *unused) { for (int i = 0; i < 100; i++) leaf(); return unused; }
    void *spawn(void *unused) {
      pthread_t thread;
      for (int i = 0; i < 2000; i++) pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
      return unused;
    }
    int main(void) {
      pthread_t threads[2];
      for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, spawn, 0);
      for (int i = 0; i < 2; i++) while (pthread_tryjoin_np(threads[i], 0) != 0) ProfilerFlush();
    })",
               flags);
  sandbox.Must("CPUPROFILE=p CPUPROFILE_WALL=1 CPUPROFILE_CONTEXTS=1 CPUPROFILE_TIMING=1 ./a.out");
  CHECK(Report(sandbox, "a.out p").Calls("leaf") == 400'000);
}

}  // namespace
}  // namespace tally::test
