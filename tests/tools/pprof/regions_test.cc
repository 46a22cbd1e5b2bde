// Functions that a compiler has made read as those of the source.
#include <algorithm>

#include "tests/support/catch.h"
#include "tests/support/report.h"
#include "tests/tools/pprof/fixtures.h"

namespace tally::test {
namespace {

const std::string kRun =
    " && OMP_WAIT_POLICY=passive CPUPROFILE=prof CPUPROFILE_FREQUENCY=1000 ./a.out";

// Debian has OpenMP's library for only one Clang at a time.
bool HasOpenMp(const Sandbox& sandbox, const std::string& compiler) {
  if (!compiler.starts_with("clang") && !compiler.starts_with("tallyprof-cc clang")) return true;
  if (sandbox.Run("echo 'int main() {}' | clang -xc -fopenmp -").status == 0) return true;
  WARN("skipped: Clang has no libomp");
  return false;
}

void CheckTime(const Report& report) {
  for (const Report::Function& row : report.functions) {
    CHECK_FALSE(Finds(row.name, R"(\._?omp|_Z)"));
  }
  CHECK(std::ranges::count(report.functions, "num::Grid::Smooth", &Report::Function::name) == 1);
  CHECK(report.Flat("num::Grid::Smooth") > report.total / 4);
}

TEST_CASE("an OpenMP region's time is its function's", "[pprof][regions]") {
  const std::string compiler = GENERATE("g++ -O2 -g", "g++ -O2 -g -flto", "g++ -O1",
                                        "clang++ -O2 -g", "clang++ -O2 -fno-pie -no-pie");
  CAPTURE(compiler);
  const Sandbox sandbox;
  if (!HasOpenMp(sandbox, compiler)) return;
  sandbox.Must(compiler + " -fopenmp " + kPrograms + "/regions.cc -lprofiler" + kRun);
  CheckTime(Report(sandbox, "prof"));
}

TEST_CASE("entering an OpenMP region is no call", "[pprof][regions]") {
  const std::string compiler =
      GENERATE("g++ -O2 -finstrument-functions", "clang++ -O0 -finstrument-functions",
               "clang++ -O2 -finstrument-functions", "tallyprof-cc g++ -O2",
               "tallyprof-cc clang++ -O0", "tallyprof-cc clang++ -O2");
  CAPTURE(compiler);
  const Sandbox sandbox;
  if (!HasOpenMp(sandbox, compiler)) return;
  sandbox.Must(compiler + " -g -fopenmp " + kPrograms + "/regions.cc -lprofiler" + kRun);
  const Report report(sandbox, "prof");
  CheckTime(report);
  CHECK(report.Calls("num::Grid::Grid") == 1);
  CHECK(report.Calls("num::Grid::Smooth") == 2);
  CHECK(report.Calls("Tasks") == 1);
  CHECK(report.Calls("num::Grid::Grid", "Leaf") == 11);
  CHECK(report.Calls("num::Grid::Smooth", "Leaf") == 200);
  CHECK(report.Calls("Tasks", "Use") == 17);
  CHECK(report.Calls("Tasks", "Copied::Copied") == 18);
  CHECK(report.total_calls == 1 + 1 + 2 + 2 + 1 + 3 + 17 + 18 + 303);
  const std::string callers = sandbox.Must("pprof --peek=Leaf prof");
  CHECK(Finds(callers, R"( 35 .*\| +Total<int>\(int\)$)"));
  CHECK(Finds(callers, R"( 40 .*\| +Total<double>\(int\)$)"));
}

// The names that pprof gives the functions of a.out whose symbols match, without debug data.
std::string NamesOf(const Sandbox& sandbox, const std::string& expression) {
  return sandbox.Must("llvm-nm a.out | awk '$2 ~ /[tT]/ && $3 ~ /" + expression +
                      "/ { print \"0x\" $1 }' | pprof --symbols a.out | sort -u");
}

TEST_CASE("Clang's regions are traced to their functions on both CPUs", "[pprof][regions]") {
  const std::string cpu = GENERATE("x86_64", "aarch64");
  CAPTURE(cpu);
  const Sandbox sandbox;
  sandbox.Must("clang++ --target=" + cpu + "-linux-gnu -O1 -fno-inline -fopenmp -c " + kPrograms +
               "/regions.cc && ld.lld --unresolved-symbols=ignore-all -e main regions.o");
  CHECK(NamesOf(sandbox, "omp") == "Tasks\nTotal\nnum::Grid::Grid\nnum::Grid::Smooth\n");
}

TEST_CASE("clones for other instruction sets have their function's name", "[pprof][regions]") {
  const Sandbox sandbox;
  sandbox.Write("main.c", R"(
    #ifdef __x86_64__
    __attribute__((target_clones("arch=haswell", "avx2", "sse4.2", "default")))
    #endif
    int Blur(int x) { return x + 1; }
    #pragma omp declare simd
    int Scale(int x) { return x * 3; }
    int main(void) { return Blur(1); })");
  sandbox.Must("gcc -O2 -fopenmp-simd -no-pie main.c");
  CHECK(NamesOf(sandbox, "Scale|Blur\\.[ads]") ==
        (Finds(sandbox.Must("uname -m"), "x86") ? "Blur\nScale\n" : "Scale\n"));
}

TEST_CASE("a coroutine whose start is inlined is still one row", "[pprof][regions]") {
  const std::string compiler = GENERATE("g++ -fcoroutines -g", "g++ -fcoroutines", "clang++ -g");
  CAPTURE(compiler);
  const Sandbox sandbox;
  sandbox.Write("task.cc", R"(#include <coroutine>
    struct Task {
      struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
      };
      std::coroutine_handle<> handle;
    };
    void* volatile kept;
    static Task Keep(int bytes) { kept = new char[bytes]; co_return; }
    int main() {
      kept = Keep(1000000).handle.address();
      std::coroutine_handle<>::from_address(kept).resume();
    })");
  sandbox.Must(compiler + " -O2 -std=c++20 task.cc -ltcmalloc && HEAPPROFILE=hp ./a.out");
  const Report report(sandbox, "--alloc_space a.out hp.0001.heap");
  REQUIRE(std::ranges::count(report.functions, "Keep(int)", &Report::Function::full_name) == 1);
  CHECK(std::ranges::count(report.functions, "Keep", &Report::Function::name) == 1);
  CHECK(report.Flat("Keep") >= 1000000);
}

}  // namespace
}  // namespace tally::test
