// Which line makes these calls, and which line waits?
#include "tests/support/catch.h"
#include "tests/support/programs.h"
#include "tests/tools/pprof/fixtures.h"

namespace tally::test {
namespace {

void CheckLines(const Sandbox& sandbox, const std::string& profile) {
  CAPTURE(profile);
  const std::string list = sandbox.Must("pprof --list=main " + profile);
  CHECK(Finds(list, R"( 3: +work\(150000000\);\n +=> 1 call of work\n)"));
  CHECK(Finds(list, R"( 5: +work\(1\);\n +=> 100000 calls of work\n)"));
  const std::string peek = sandbox.Must("pprof --peek=^work$ " + profile);
  CHECK(Finds(peek, R"( 100001 .*main.*\n.* 1 .* at t.c:3\n.* 100000 .* at t.c:5\n)"));
  CHECK(sandbox.Must("pprof --json " + profile + " | jq -c '[.call_sites[] | [.line, .calls]]'") ==
        "[[3,1],[5,100000]]\n");
  CHECK(
      sandbox.Must("pprof --callgrind " + profile + R"( >out && callgrind_annotate --auto=yes out |
          sed -n 's/.*=> .*work.* (\([0-9,]*\)x).*/\1/p')") == "1\n100,000\n");
}

TEST_CASE("each line has its own calls, in every output", "[pprof][sites]") {
  const std::string compiler = GENERATE(
      "gcc -finstrument-functions", "gcc -O2 -finstrument-functions",
      "clang -O2 -finstrument-functions", "tallyprof-cc gcc -O2", "tallyprof-cc clang -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  sandbox.Write("t.c", R"(void work(long n) { for (volatile long i = 0; i < n; i++) {} }
    int main(void) {
      work(150000000);
      for (int i = 0; i < 100000; i++)
        work(1);
    })");
  sandbox.Must(compiler + " -g t.c -lprofiler && CPUPROFILE=prof ./a.out");
  sandbox.Must("pprof --proto a.out prof >saved.pb.gz");
  CheckLines(sandbox, "a.out prof");
  CheckLines(sandbox, "saved.pb.gz");
}

TEST_CASE("wall time is on the line of the call that waits", "[pprof][sites]") {
  const std::string compiler = GENERATE("gcc -O0", "gcc -O2", "clang -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  sandbox.Write("t.c", R"(#include <unistd.h>
    void quick(void) {}
    __attribute__((noinline)) void slow(void) { usleep(300000); }
    void handle(void) {
      quick();
      slow();
      quick();
      usleep(200000);
    }
    int main(void) { handle(); })");
  sandbox.Must(compiler + " -g t.c -lprofiler" + kHooks +
               "&& CPUPROFILE=prof CPUPROFILE_WALL=1 ./a.out");
  CHECK(sandbox.Must(R"(pprof --json --lines --sample_index=wall a.out prof | jq -c \
          '[.functions[] | select((.name | startswith("handle")) and .cum > 1e8) | .line] | sort')") ==
        "[6,8]\n");
}

TEST_CASE("a coroutine has one count in every report", "[pprof][sites]") {
  const std::string compiler = GENERATE("g++ -fcoroutines", "clang++");
  CAPTURE(compiler);
  const Sandbox sandbox;
  sandbox.Write("t.cc", R"(#include <coroutine>
    struct Task {
      struct promise_type {
        Task get_return_object() {
          return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
      };
      std::coroutine_handle<promise_type> handle;
    };
    Task Ticker() { for (int i = 0; i < 100; i++) co_await std::suspend_always{}; }
    int main() {
      Task task = Ticker();
      while (!task.handle.done()) task.handle.resume();
      task.handle.destroy();
    })");
  // GCC 10's header refuses Clang.
  if (compiler == "clang++" && sandbox.Run("clang++ -std=c++20 -E t.cc").status != 0) return;
  sandbox.Must(compiler + " -std=c++20 -g t.cc -lprofiler" + kHooks +
               "&& CPUPROFILE=prof CPUPROFILE_TIMING=1 ./a.out");
  CHECK(Report(sandbox, "a.out prof").Calls("Ticker") == 1);
  CHECK(Capture(sandbox.Must("pprof --latency a.out prof"), R"(^ *(\d+) .* Ticker$)") == "1");
}

TEST_CASE("two builds of an edited file are compared by function", "[pprof][sites]") {
  const Sandbox sandbox;
  sandbox.Write("t.c", R"(void step(void) {}
    int main(void) {
      for (int i = 0; i < 100; i++) step();
      for (int i = 0; i < 7; i++) step();
    })");
  const std::string run = "gcc -g t.c -lprofiler" + kHooks + "&& CPUPROFILE=prof ./a.out";
  sandbox.Must(run + " && pprof --proto a.out prof >old.pb.gz");
  const std::string lines = "pprof --text --lines --diff_base=old.pb.gz a.out prof";
  CHECK_THAT(sandbox.Must(lines), !Contains("different builds"));

  sandbox.Must(R"(sed -i '3s/^/\/\/ A comment.\n/' t.c && )" + run);
  CHECK_THAT(sandbox.Must(lines), Contains("different builds") && !Contains("t.c:3"));
  CHECK(sandbox.Must("pprof --json --diff_base=old.pb.gz a.out prof | "
                     "jq '[.call_sites[] | select(.calls != 0)] | length'") == "0\n");
}

}  // namespace
}  // namespace tally::test
