// Names and identities of functions, under every toolchain.
#include <algorithm>

#include "tests/support/catch.h"
#include "tests/support/report.h"
#include "tests/tools/pprof/fixtures.h"

namespace tally::test {
namespace {

using Counts = std::vector<int64_t>;

// Builds ./shapes and its library, and runs it.
void BuildShapes(const Sandbox& sandbox, const std::string& compiler,
                 const std::string& program_flags = "") {
  sandbox.Must("cp " + kPrograms + "/shapes* . && " + compiler +
               " -shared -fPIC shapes_library.cc -o libshapes.so && " + compiler + " " +
               program_flags +
               " shapes.cc -L. -lshapes -Wl,-rpath,\"$PWD\" -lprofiler -o shapes && "
               "CPUPROFILE=prof CPUPROFILE_FREQUENCY=1000 ./shapes");
}

// The count of each row with that name, in ascending order; -1 for a row without one.
Counts RowCounts(const Report& report, const std::string& name) {
  Counts counts;
  for (const Report::Function& row : report.functions) {
    if (row.name == name) counts.push_back(row.calls.value_or(-1));
  }
  std::sort(counts.begin(), counts.end());
  return counts;
}

void CheckCountedRows(const Report& report) {
  CHECK(RowCounts(report, "Private") == Counts{3, 4});
  CHECK(RowCounts(report, "Overloaded") == Counts{5, 6});
  CHECK(RowCounts(report, "Shared") == Counts{8, 107});
  CHECK(RowCounts(report, "Cloned") == Counts{9});
  CHECK(RowCounts(report, "Derived::operator<") == Counts{11});
  CHECK(RowCounts(report, "Derived::Derived") == Counts{12});
  CHECK(RowCounts(report, "LibraryEntry") == Counts{1});
  CHECK(RowCounts(report, "Inlined") == Counts{1});
  CHECK(report.Calls("main", "LibraryEntry") == 1);
  CHECK(report.Calls("Host", "Inlined") == 1);
  CHECK(report.Calls("", "main") == 1);
  CHECK(report.Cum("LibraryEntry") > 0);
}

TEST_CASE("one function is one row, with its calls and its time", "[pprof][symbols]") {
  const auto [compiler, program_flags] = GENERATE(table<std::string, std::string>({
      {"g++ -O0 -gdwarf-5 -fuse-ld=bfd", ""},
      {"g++ -O2 -gdwarf-4 -fuse-ld=gold", "-fno-pie -no-pie"},
      {"g++ -O3 -g -flto -gz", ""},
      {"g++ -O2 -g -gsplit-dwarf", ""},
      {"clang++ -O2 -gdwarf-5 -fuse-ld=lld", ""},
      {"clang++ -O1 -gdwarf-4 -fuse-ld=lld -ffunction-sections -Wl,--gc-sections",
       "-fno-pie -no-pie"},
  }));
  CAPTURE(compiler, program_flags);
  const Sandbox sandbox;
  BuildShapes(sandbox, compiler + " -finstrument-functions", program_flags);
  const Report report(sandbox, "shapes prof");
  CheckCountedRows(report);
  CHECK(RowCounts(report, "Derived::~Derived") == Counts{1, 12});  // The deleting variant is apart.
  CHECK(report.Flat("Inlined") > 10 * report.Flat("Host"));
  CHECK(report.Cum("Host") >= report.Cum("Inlined"));

  const auto through_qsort = std::find_if(
      report.edges.begin(), report.edges.end(),
      [](const auto& edge) { return edge.caller == "main" && edge.callee == "Compare"; });
  REQUIRE(through_qsort != report.edges.end());
  CHECK(through_qsort->calls == report.Calls("Compare"));
  CHECK(through_qsort->cum == report.Cum("Compare"));

  const std::string text = sandbox.Must("pprof --text shapes prof");
  CHECK(Finds(text, R"( 3 .*  Private@shapes.cc:9$)"));
  CHECK(Finds(text, R"( 6 .*  Overloaded\(char const\*\)$)"));
  CHECK(Finds(text, R"( 107 .*  Shared<int>\(int\)$)"));
  CHECK(Finds(text, R"( 10 .*  main::\S+::operator\(\)$)"));
  CHECK(Finds(sandbox.Must("pprof --text --lines shapes prof"),
              R"(^ +[1-9].* Inlined /.*/shapes.cc:27$)"));
}

TEST_CASE("symbols alone keep functions apart", "[pprof][symbols]") {
  const Sandbox sandbox;
  BuildShapes(sandbox, "g++ -O2 -finstrument-functions", "-fno-pie -no-pie");
  const Report report(sandbox, "shapes prof");
  CheckCountedRows(report);
  CHECK(report.Flat("Host") > 0);
}

TEST_CASE("a coroutine is one row that counts its starts", "[pprof][symbols]") {
  // GCC 10 has coroutines only on request.
  const std::string compiler =
      GENERATE("g++ -fcoroutines -O2 -g", "g++ -fcoroutines -O0", "clang++ -O1 -g");
  const Sandbox sandbox;
  sandbox.Write("task.cc", R"(#include <coroutine>
    using Handle = std::coroutine_handle<>;
    struct Task {
      struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
      };
      Handle handle;
    };
    void Step() {}
    static Task Count(int steps) { while (steps-- > 0) { Step(); [] {}(); co_await std::suspend_always(); } }
    int main() {
      const Handle handle = Count(5).handle;
      while (!handle.done()) handle.resume();
      handle.destroy();
    })");
  sandbox.Must(compiler +
               " -std=c++20 -finstrument-functions task.cc -lprofiler && CPUPROFILE=prof ./a.out");
  const Report report(sandbox, "prof");
  CAPTURE(compiler);
  CHECK(RowCounts(report, "Count") == Counts{1});
  CHECK(report.Calls("Count", "Step") == 5);
  CHECK(Finds(sandbox.Must("pprof --text prof"), R"( 5 .*::operator\(\)$)"));
}

TEST_CASE("with fast counts, an edge has a count only if all of it is known", "[pprof][symbols]") {
  const Sandbox sandbox;
  sandbox.Write("fast.c", R"(volatile long sink;
    static inline __attribute__((always_inline)) void Work(void) {
      for (long i = 0; i < 30000000; ++i) sink += i;
    }
    __attribute__((noinline)) void Inlines(void) { Work(); }
    __attribute__((noinline)) void Both(void (*volatile work)(void)) { Work(); work(); work(); }
    int main(void) { Inlines(); Both(Work); })");
  sandbox.Must(
      "gcc -O2 -g -finstrument-functions -include tallyprof/fast_counts.h fast.c -lprofiler && "
      "CPUPROFILE=prof CPUPROFILE_FREQUENCY=1000 ./a.out");
  const Report report(sandbox, "prof");
  CHECK(RowCounts(report, "Work") == Counts{4});
  CHECK(RowCounts(report, "__cyg_profile_func_enter").empty());
  CHECK(report.Calls("Inlines", "Work") == 1);
  CHECK(report.Calls("", "Work") == 2);
  CHECK(Report(sandbox, "--sample_index=calls prof").Calls("Inlines", "Work") == 1);
  const std::string peek = sandbox.Must("pprof --peek=Work prof");
  CHECK(Finds(peek, R"( unknown +- \|   Both$)"));
  CHECK_THAT(peek, Contains("The caller of 4 calls is unknown"));
}

TEST_CASE("inlined frames are those that llvm-symbolizer finds", "[pprof][symbols]") {
  const std::string compiler = GENERATE("g++", "clang++");
  const Sandbox sandbox;
  sandbox.Write("sort.cc", R"(#include <algorithm>
    #include <map>
    int main(int argc, char** argv) {
      std::map<int, long> sums;
      std::sort(argv, argv + argc, [&](char* a, char* b) { return ++sums[*a] < *b; });
    })");
  // A profile with a sample at each instruction, which --stacks lists frame by frame.
  sandbox.Write("compare.py", R"py(
import os, re, struct, subprocess as s
def run(*words): return s.run(words, check=True, capture_output=True, text=True).stdout
addresses = re.findall(r"^ +(\w+):\t(?!.*nop|xchg)", run("objdump", "-d", "--no-show-raw-insn", "-j.text", "sort"), re.M)
words = [0, 3, 0, 10000, 0] + [w for a in addresses for w in (1, 1, int(a, 16))] + [0, 1, 0]
open("prof", "wb").write(struct.pack(f"{len(words)}Q", *words))
def places(text, pattern): return [(os.path.basename(f), n) for f, n in re.findall(pattern, text, re.M)]
ours = run("pprof", "--text", "--stacks", "sort", "prof").split("\n\n")[1:]
theirs = run("llvm-symbolizer", "-e", "sort", "--functions=none", *("0x" + a for a in addresses)).split("\n\n")
same = 0
for address, a, b in zip(addresses, ours, theirs):
    expected = places(b, r"^(/.*):(\d+):\d+$")
    if expected and expected != places(a, r"\) (\S+?):(\d+):"): print(address, a, b)
    same += len(expected) > 1
print("inlined", same))py");
  const std::string out =
      sandbox.Must(compiler + " -O2 -g -fno-pie -no-pie sort.cc -o sort && python3 compare.py");
  CHECK(Finds(out, R"(\Ainlined \d{3,}\n\z)"));
}

TEST_CASE("a report that is mostly addresses says why", "[pprof][symbols]") {
  const Sandbox sandbox;
  sandbox.Write("main.c", "#include <stdlib.h>\nint main(void) { return !malloc(BYTES); }");
  const auto messages = [&](const std::string& flags) {
    return sandbox.Must("gcc main.c -o app -ltcmalloc " + flags +
                        " && HEAPPROFILE=hp ./app && pprof --text app hp.0001.heap 2>&1");
  };
  CHECK_THAT(messages("-s -DBYTES=500000000"),
             Contains("code without names in app has 100.0% of the profile"));
  CHECK_THAT(messages("-DBYTES=500000000"), !Contains("without names"));
  CHECK_THAT(messages("-DBYTES=1"), !Contains("without names"));
}

TEST_CASE("stripped and moved files", "[pprof][symbols]") {
  const Sandbox sandbox;
  BuildShapes(sandbox, "g++ -O2 -g -finstrument-functions");

  SECTION("debug files are found by link, and by build id") {
    sandbox.Must(R"(set -e
      objcopy --only-keep-debug shapes shapes.debug
      objcopy --strip-all --add-gnu-debuglink=shapes.debug shapes
      id=$(readelf -n libshapes.so | sed -n 's/.*Build ID: //p')
      mkdir -p root/usr/lib/debug/.build-id/${id:0:2}
      objcopy --only-keep-debug libshapes.so root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug
      strip libshapes.so)");
    CheckCountedRows(Report(sandbox, "--lib_prefix=root shapes prof"));

    // Without its debug file, the library's static has one row, named by its address.
    const Report report(sandbox, "shapes prof");
    CHECK(report.Calls("LibraryEntry") == 1);
    const auto hidden =
        std::find_if(report.functions.begin(), report.functions.end(),
                     [](const auto& row) { return row.name.starts_with("0x") && row.calls == 4; });
    REQUIRE(hidden != report.functions.end());
    CHECK(hidden->full_name.starts_with("libshapes.so+0x"));
    const Report named(sandbox, "--lib_prefix=root shapes prof");
    const auto same =
        std::find_if(named.functions.begin(), named.functions.end(),
                     [](const auto& row) { return row.name == "Private" && row.calls == 4; });
    REQUIRE(same != named.functions.end());
    CHECK(hidden->flat == same->flat);
    CHECK(hidden->flat > 0);
  }
  SECTION("moved files are found where the user says, and missed aloud") {
    sandbox.Must("mkdir 'новая папка' && mv shapes libshapes.so 'новая папка'");
    CheckCountedRows(Report(sandbox, "--lib_prefix='новая папка' 'новая папка/shapes' prof"));
    CheckCountedRows(
        Report(sandbox, "--add_lib 'новая папка/libshapes.so' 'новая папка/shapes' prof"));
    CHECK_THAT(sandbox.Must("PPROF_BINARY_PATH='новая папка' pprof prof"),
               Contains("LibraryEntry"));
    CHECK_THAT(sandbox.Run("pprof 'новая папка/shapes' prof").err,
               Contains("libshapes.so is missing"));
    CHECK_THAT(sandbox.Must("pprof prof 2>&1"), Contains("/shapes is missing"));
  }
  SECTION("a rebuilt library never gives wrong names") {
    sandbox.Must("g++ -O0 -g -shared -fPIC shapes_library.cc -o libshapes.so");
    const Result result = sandbox.Run("pprof shapes prof");
    CHECK(result.status == 0);
    CHECK_THAT(result.err, Contains("libshapes.so was rebuilt"));
    CHECK_THAT(result.out, !Contains("LibraryEntry"));
  }
}

TEST_CASE("--symbols names the addresses on standard input", "[pprof][symbols]") {
  const std::string names = Demo().Must(R"(
    address=$(awk '$1 == "1:" && $2 == 3145728 { sub(/.*@ /, ""); print $1 }' plain.heap)
    { sed -n '/^MAPPED/,$p' plain.heap; echo $address; echo 0x10; } | pprof-symbolize --symbols plain)");
  CHECK(names == "Left\n??\n");
}

}  // namespace
}  // namespace tally::test
