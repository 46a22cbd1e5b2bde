#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

TEST_CASE("stacks equal libgcc's, through signals and realigned frames", "[unwind]") {
  const std::string compiler = GENERATE("g++ -O0", "g++ -O2", "clang++ -O2 -fuse-ld=lld");
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.cc", R"(
    #include <alloca.h>
    #include <execinfo.h>
    #include <gperftools/stacktrace.h>
    NOINLINE void compare(int, siginfo_t *, void *context) {
      void *ours[64], *theirs[64], *interrupted[64];
      int sizes[64];
      const int depth = backtrace(theirs, 64);
      REQUIRE(depth > 8 && GetStackFrames(ours, sizes, 64, 1) == depth - 1 && sizes[0] > 0);
      REQUIRE(memcmp(ours, theirs + 1, (depth - 1) * sizeof *ours) == 0);
      REQUIRE(ProfilerGetStackTrace(interrupted, 64, 0, context) == depth - 2);
      REQUIRE(interrupted[0] == theirs[2] && GetStackTrace(ours, 0, 0) == 0);
    }
    int order(const void *, const void *) { return raise(SIGUSR1); }
    NOINLINE void realigned(int size) {
      alignas(64) int two[2] = {};
      KEEP(alloca(size)); qsort(two, 2, sizeof *two, order); KEEP(two);
    }
    int main(int count, char **) {
      struct sigaction action = {};
      action.sa_sigaction = compare, action.sa_flags = SA_SIGINFO;
      sigaction(SIGUSR1, &action, nullptr), realigned(count);
    })");
  sandbox.Must(compiler + " main.cc -lprofiler && ./a.out");
}

TEST_CASE("each stack method gives stacks, or says why it cannot", "[unwind]") {
  const std::string method = GENERATE("frame_pointers", "libunwind", "shadow");
  const std::string flags = GENERATE("-O2 -fno-omit-frame-pointer", "-O2");
  CAPTURE(method, flags);
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    NOINLINE void inner(void) { burn(0.1); KEEP(0); }
    NOINLINE void outer(void) { inner(); KEEP(0); }
    int main(void) { outer(); })",
               kHooks + flags);
  const std::string messages =
      sandbox.Must("TCMALLOC_STACKTRACE_METHOD=" + method + " CPUPROFILE=prof ./a.out 2>&1");
  CHECK_THAT(messages, StartsWith("PROFILE") || Contains("needs a build with --enable-"));
  const bool may_be_short = method == "frame_pointers" && flags == "-O2";
  const Report report(sandbox, "a.out prof");
  CHECK((may_be_short ? report.total : report.Cum("outer")) > 70'000'000);
}

}  // namespace
}  // namespace tally::test
