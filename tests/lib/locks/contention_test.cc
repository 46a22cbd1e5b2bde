#include <cstdlib>

#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

TEST_CASE("each lock's delay and holder are those that the program saw", "[locks]") {
  const Sandbox sandbox;
  sandbox.Must("g++ -std=c++17 -g -pthread $TALLY_SOURCE/tests/lib/locks/programs/contended.cc " +
               std::string(GENERATE("-O0", "-O2")));
  const Result result = sandbox.Run("tallyprof --contention -o p ./a.out");
  const auto waits = NumbersIn(result.out);
  REQUIRE(waits.size() == 3);
  const auto near = [](int64_t nanoseconds) { return Approx(nanoseconds).epsilon(0.05); };
  const Report delay(sandbox, "p"), blocking(sandbox, "--sample_index=blocking p");
  CHECK(delay.Cum("Lookup") == near(waits[0] + waits[1]));
  CHECK(delay.Cum("Scan") == near(waits[2]));
  CHECK(delay.total == near(waits[0] + waits[1] + waits[2]));
  CHECK(blocking.Cum("Rebuild") == near(waits[0]));
  CHECK(blocking.Cum("Audit") == near(waits[1]));
  CHECK(blocking.Cum("Resize") == near(waits[2]));
  CHECK(Report(sandbox, "--sample_index=contentions p").Cum("Lookup") == 2);

  const std::string table = sandbox.Must("pprof --locks p");
  CHECK_THAT(table, Contains("\nshop+40: ") && Contains("first taken in Prepare (contended.cc:") &&
                        Contains("2x  Lookup (contended.cc:") && Contains("  Rebuild (") &&
                        !Contains("\nshop: "));
  CHECK_THAT(result.err, Contains("held by") && Contains("pprof --locks p\n"));
  if (std::getenv("TALLY_PEERS") == nullptr) return;
  CHECK_THAT(sandbox.Must("$TALLY_PEERS/bin/go-pprof -top -sample_index=contentions a.out p"),
             Contains("of 3 total"));
}

TEST_CASE("every kind of lock answers as it does unwatched", "[locks]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP, robust, plain;
    pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_rwlock_t shared;
    long sum;
    void* abandon(void* unused) { return pthread_mutex_lock(&robust), unused; }
    void* add(void* unused) {
      for (int i = 0; i < 200000; ++i) pthread_mutex_lock(&plain), ++sum, pthread_mutex_unlock(&plain);
      return unused;
    }
    #define SAY(call) errno = 77, printf("%d ", call), printf("%d\n", errno)
    int main(void) {
      const struct timespec past = {1, 0}, bad = {1, -1};
      pthread_mutexattr_t kind;
      pthread_t threads[4];
      setvbuf(stdout, 0, _IONBF, 0);
      pthread_mutexattr_init(&kind), pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
      pthread_mutex_init(&robust, &kind);
      pthread_create(threads, 0, abandon, 0), pthread_join(*threads, 0);
      for (int i = 0; i < 4; ++i) pthread_create(threads + i, 0, add, 0);
      if (fork() == 0) _exit(pthread_mutex_lock(&recursive));
      for (int i = 0; i < 4; ++i) pthread_join(threads[i], 0);
      for (int i = 0; i < 2; ++i) {
        SAY(pthread_mutex_unlock(&recursive));
        SAY(pthread_mutex_lock(&recursive));
        SAY(pthread_mutex_lock(&checked));
        SAY(pthread_mutex_timedlock(&robust, &past));
        SAY(pthread_mutex_timedlock(&plain, &bad));
        SAY(pthread_rwlock_timedwrlock(&shared, &bad));
        SAY(pthread_rwlock_wrlock(&shared));
        SAY(pthread_rwlock_timedrdlock(&shared, &past));
      }
      printf("%ld %d\n", sum, wait(0) > 0);
    })",
               "-pthread");
  CHECK(sandbox.Must("CPUPROFILE=p CPUPROFILE_CONTENTION=1 ./a.out") == sandbox.Must("./a.out"));
}

TEST_CASE("a deadlock is in the profile of the program that is ended for it", "[locks]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    pthread_mutex_t stuck;
    int main(void) { pthread_mutex_lock(&stuck), ualarm(200000, 0), pthread_mutex_lock(&stuck); })",
               "-pthread");
  CHECK(sandbox.Run("CPUPROFILE=p CPUPROFILE_CONTENTION=1 ./a.out").status == 128 + 14);
  CHECK(Report(sandbox, "p").Seconds("main") > 0.1);
  CHECK_THAT(sandbox.Must("pprof --locks p"),
             Contains("\nstuck: ") && Contains("no release was seen"));
}

TEST_CASE("an archive says that it cannot see locks", "[locks]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, "int main(void) {}", "-static");
  CHECK_THAT(sandbox.Run("CPUPROFILE=p CPUPROFILE_CONTENTION=1 ./a.out").err,
             Contains("needs the shared libprofiler"));
}

}  // namespace
}  // namespace tally::test
