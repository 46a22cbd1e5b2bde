// Programs that take SIGPROF without coming through our sigaction.
#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "tests/transparency/messages.h"

namespace tally::test {
namespace {

TEST_CASE("a program built with -pg is profiled, and gmon.out is as it was", "[transparency]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", R"(
    NOINLINE void work(void) {
      while (clock() < 0.3 * CLOCKS_PER_SEC) for (volatile int step = 0; step < 1000000; ++step) {}
    }
    int main(void) { for (int call = 0; call < 3; ++call) work(); })");
  const auto [flags, words] = GENERATE(table<std::string, std::string>({
      {"", "LD_PRELOAD=libprofiler.so CPUPROFILE=prof"},
      {"", "tallyprof -o prof"},
      {"-finstrument-functions -lprofiler", "CPUPROFILE=prof"},
      {"-static -lprofiler", "CPUPROFILE=prof"},
  }));
  CAPTURE(flags, words);
  sandbox.Must("gcc -g -pg -include time.h main.c " + flags);

  // At this rate, samples that went astray would add seconds to gprof's time.
  const Result result = sandbox.Run("CPUPROFILE_FREQUENCY=1000 " + words + " ./a.out");
  CHECK(result.status == 0);
  CHECK(WithoutRoutineLines(result.err) == "");
  CHECK(Report(sandbox, "a.out prof").Seconds("work") > 0.2);
  const auto hundredths_and_calls =
      NumbersIn(sandbox.Must("gprof -bp a.out | awk '/ work$/ { print int($3 * 100), $4 }'"));
  REQUIRE(hundredths_and_calls.size() == 2);
  CHECK(hundredths_and_calls[0] > 0);
  CHECK(hundredths_and_calls[0] < 50);
  CHECK(hundredths_and_calls[1] == 3);
}

TEST_CASE("a program that calls profil is profiled", "[transparency]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    NOINLINE void work(void) { burn(0.1); }
    int main(void) {
      static unsigned short histogram[64];
      REQUIRE(profil(histogram, sizeof histogram, (size_t)work, 65536) == 0);
      work();
    })");
  CHECK(sandbox.Must("CPUPROFILE=prof ./a.out 2>&1 | grep -vc PROFILE: || true") == "0\n");
  CHECK(Report(sandbox, "a.out prof").Seconds("work") > 0.05);
}

TEST_CASE("one line says that the program has taken the sampling signal", "[transparency]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <sys/syscall.h>
    NOINLINE void work(void) { burn(0.1); }
    int main(void) {
      const long ignore[4] = {(long)SIG_IGN};
      REQUIRE(syscall(SYS_rt_sigaction, SIGPROF, ignore, NULL, 8) == 0);
      work();
      ProfilerFlush();
    })");
  CHECK_THAT(WithoutRoutineLines(sandbox.Must("CPUPROFILE=prof ./a.out 2>&1")),
             Matches("tallyprof: the program has taken signal 27.*CPUPROFILE_TIMER_SIGNAL.*\n"));
  CHECK(WithoutRoutineLines(
            sandbox.Must("CPUPROFILE=prof CPUPROFILE_TIMER_SIGNAL=26 ./a.out 2>&1")) == "");
  CHECK(Report(sandbox, "a.out prof").Seconds("work") > 0.05);
}

}  // namespace
}  // namespace tally::test
