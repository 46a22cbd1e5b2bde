// Symbols and debug data, in every place and form that toolchains leave them.
#include <algorithm>
#include <sstream>

#include "tests/support/catch.h"
#include "tests/support/report.h"
#include "tests/tools/pprof/fixtures.h"

namespace tally::test {
namespace {

// A program of two units, and a profile with a sample at each of its instructions.
class Units : public Sandbox {
 public:
  explicit Units(const std::string& compiler) : compiler_(compiler + " -O2 -g -fno-pie -no-pie ") {
    Must("cp " + kPrograms + "/units.cc .");
    Build("");
    std::vector<uint64_t> words = {0, 3, 0, 10000, 0};
    std::istringstream addresses(
        Must(R"(objdump -d -j.text --no-show-raw-insn app | sed -n 's/^ *\(\w*\):\t.*/\1/p')"));
    for (uint64_t at = 0; addresses >> std::hex >> at;) words.insert(words.end(), {1, 1, at});
    Write("prof", Words(words) + Words({0, 1, 0}));
    plain = Frames().out;
    REQUIRE(Finds(plain, R"(Sum<long>::Add\(long\) \S+/units.cc:9 \(inline\))"));
  }

  void Build(const std::string& flags) const {
    Must("set -e; rm -f *.dwo *.dwp; for unit in First main; do " + compiler_ + flags +
         " -DUNIT=$unit -c units.cc -o $unit.o; done; " + compiler_ + flags +
         " First.o main.o -o app");
  }

  Result Frames(const std::string& arguments = "app", const std::string& before = "") const {
    return Run("touch prof; " + before + " pprof --traces --lines " + arguments + " prof");
  }

  void CheckAsPlain(const std::string& arguments = "app", const std::string& before = "") const {
    const Result result = Frames(arguments, before);
    CAPTURE(result.err);
    CHECK(Stacks(result.out) == Stacks(plain));
    CHECK_THAT(result.err, !Contains("pprof: "));
  }

  // The report has the functions, and one line says why it has no more.
  void CheckWarns(const std::string& expression) const {
    const Result result = Frames();
    CHECK(result.status == 0);
    CHECK(Finds(result.out, " Measure"));
    CHECK(Finds(result.err, R"(\Approf: .*)" + expression + R"(.*\n(Using .*\n)+\z)"));
  }

  // Overwrites bytes of a section of app.
  void Damage(const std::string& section, int offset) const {
    Must("start=$(objdump -h app | awk '$2 == \"" + section +
         R"(" { print $6 }') && printf '\377\377\377\377' | )" +
         "dd of=app bs=1 conv=notrunc seek=$((0x$start + " + std::to_string(offset) + "))");
  }

  bool HasTool(const std::string& command) const {
    if (Run(command).status == 0) return true;
    WARN("skipped, since this fails here: " << command);
    return false;
  }

  std::string plain;

 private:
  static std::string Stacks(const std::string& traces) {
    return traces.substr(std::min(traces.size(), traces.find("-----")));
  }

  const std::string compiler_;
};

TEST_CASE("split DWARF gives the frames that plain DWARF does", "[pprof][debug data]") {
  const std::string compiler = GENERATE("g++", "clang++");
  const std::string version = GENERATE(" -gdwarf-4", " -gdwarf-5");
  CAPTURE(compiler, version);
  const Units units(compiler + version);
  const bool is_clang = compiler == "clang++";

  units.Build(is_clang ? "-gsplit-dwarf=single -fsplit-dwarf-inlining"
                       : "-gsplit-dwarf -fdebug-types-section -gz");
  units.CheckAsPlain();

  units.Build("-gsplit-dwarf");
  units.CheckAsPlain();
  units.Must("mkdir 'в другой папке' && mv *.dwo 'в другой папке' && cp app 'в другой папке'");
  units.CheckAsPlain("'в другой папке/app'");
  units.CheckAsPlain("--lib_prefix='в другой папке' app");
  units.CheckWarns(R"(/\w+\.dwo is missing, and there is no app\.dwp)");

  // GNU's knows only DWARF 4, and LLVM's hangs on GCC's DWARF 5.
  for (const std::string packer : {"dwp", "llvm-dwp"}) {
    CAPTURE(packer);
    if (version == " -gdwarf-5" && (packer == "dwp" || !is_clang)) continue;
    if (!units.HasTool("command -v " + packer)) continue;
    units.Must(packer + " -o app.dwp */*.dwo");
    units.CheckAsPlain();
  }
}

TEST_CASE("split DWARF of another build is not used", "[pprof][debug data]") {
  const Units units("g++ -gdwarf-4");
  units.Build("-gsplit-dwarf");
  units.Must("cp First.dwo main.dwo");
  units.CheckWarns("main.dwo is damaged or of another build");
  units.Must("echo text > main.dwo");
  units.CheckWarns("main.dwo is damaged or of another build");
}

TEST_CASE("compressed debug sections are read", "[pprof][debug data]") {
  const Units units("g++");
  units.Must("cp app whole");
  for (const std::string format : {"zlib-gnu", "zlib", "zstd"}) {
    CAPTURE(format);
    if (!units.HasTool("objcopy --compress-debug-sections=" + format + " whole app")) continue;
    units.CheckAsPlain();
    if (format == "zlib-gnu") continue;
    units.Damage(".debug_info", 24);
    units.CheckWarns(R"(\.debug_info is damaged)");
    units.Damage(".debug_info", 0);
    units.CheckWarns(R"(\.debug_info is compressed in the unknown format 4294967295)");
  }
}

TEST_CASE("unreadable debug data gets a warning and the rest of the report",
          "[pprof][debug data]") {
  const Units units("g++");
  units.Must("cp app whole");
  for (const std::string section : {".debug_info", ".debug_line"}) {
    units.Must("cp whole app");
    units.Damage(section, 4);
    units.CheckWarns(section + " is damaged");
  }
  units.Must(
      "objcopy --only-keep-debug whole app.debug && "
      "objcopy --strip-debug --add-gnu-debuglink=app.debug whole app");
  units.CheckAsPlain();
  units.Must("truncate -s 3000 app.debug");
  units.CheckWarns("app.debug is cut off");
  units.Must("objcopy --only-keep-debug \"$(command -v bash)\" app.debug");
  units.CheckWarns("app.debug is of another build");
}

TEST_CASE("the file that dwz shares among programs is found", "[pprof][debug data]") {
  const Units units("g++");
  units.Must("cp app whole");
  for (const std::string flags : {"", "--dwarf-5"}) {
    CAPTURE(flags);
    units.Must("rm -rf root; cp whole app; cp whole twin");
    if (!units.HasTool("dwz " + flags + " -m shared -M /usr/lib/debug/.dwz/x/shared app twin"))
      continue;
    units.CheckAsPlain();
    units.Must("mkdir -p root/usr/lib/debug/.dwz/x && mv shared root/usr/lib/debug/.dwz/x");
    units.CheckAsPlain("--lib_prefix=root app");
    units.Must("cp whole shared");
    units.CheckWarns("it needs /usr/lib/debug/.dwz/x/shared, which is missing or of another build");
  }
}

// Builds app, with its library, and profiles it.
void BuildCounted(const Sandbox& sandbox) {
  sandbox.Write("work.c", "static void Hidden(void) {}\nvoid Work(void) { Hidden(); }\n");
  sandbox.Write("other.c", "static void Own(void) {}\nvoid Other(void) { Own(); }\n");
  sandbox.Write("main.c",
                "void Work(void), Other(void);\nstatic void Own(void) { Work(); }\n"
                "int main(void) { Own(); Own(); Other(); }\n");
  sandbox.Must(R"(set -e; cc="gcc -g -finstrument-functions -Wl,--build-id"
    $cc -shared -fPIC work.c -o libwork.so
    $cc main.c other.c -L. -lwork -Wl,-rpath,"$PWD" -lprofiler -o app
    CPUPROFILE=prof ./app)");
}

TEST_CASE("MiniDebugInfo names the functions of a stripped file", "[pprof][debug data]") {
  const Sandbox sandbox;
  BuildCounted(sandbox);
  // As Fedora does, it leaves out what .dynsym has.
  sandbox.Must(R"(set -e; for file in app libwork.so; do
      objcopy --only-keep-debug $file mini
      objcopy -S -K main -K Own -K Other -K Hidden mini
      xz -f mini; strip $file
      objcopy --add-section .gnu_debugdata=mini.xz $file
    done)");
  const std::string text = sandbox.Must("pprof --text app prof");
  CHECK(Finds(text, R"( 2 .* Own@\w+$)"));
  CHECK(Finds(text, R"( 1 .* Own@\w+$)"));
  CHECK(Report(sandbox, "app prof").Calls("Work", "Hidden") == 2);

  sandbox.Must(
      "truncate -s 100 mini.xz; objcopy --update-section .gnu_debugdata=mini.xz libwork.so");
  const Result result = sandbox.Run("pprof --text app prof");
  CHECK(result.status == 0);
  CHECK(Finds(result.err, R"(\.gnu_debugdata of \S+libwork.so are damaged)"));
  CHECK(Finds(result.out, " 2 .* Work$"));
}

TEST_CASE("a missing program leaves the rest of the report", "[pprof][debug data]") {
  const Sandbox sandbox;
  BuildCounted(sandbox);
  sandbox.Must("mv app moved");
  CHECK(Finds(sandbox.Run("pprof --text prof").err, "/app is missing.* shown as addresses"));
  CHECK(Report(sandbox, "prof").Calls("Work", "Hidden") == 2);
  CHECK_THAT(Refusal(sandbox, "pprof --diff_base=prof --max_call_growth=1 prof"),
             Contains("/app is missing"));
  sandbox.Must("head -c 5000 moved > app");
  CHECK_THAT(Refusal(sandbox, "pprof --text prof"), Contains("/app is cut off"));
}

TEST_CASE("debuginfod gives debug data, binaries and sources", "[pprof][debug data]") {
  const Sandbox sandbox;
  BuildCounted(sandbox);
  sandbox.Must(R"(set -e
    home() { echo served/buildid/$(readelf -n $1 | sed -n 's/.*Build ID: //p'); }
    if command -v dwz; then
      dwz -m shared -M /nowhere/shared app libwork.so
      mkdir -p $(home shared); mv shared $(home shared)/debuginfo
    fi
    for file in app libwork.so; do
      mkdir -p $(home $file)/source$PWD
      objcopy --only-keep-debug $file $(home $file)/debuginfo
      strip $file
      cp $file $(home $file)/executable
    done
    mv work.c $(home libwork.so)/source$PWD
    rm app)");
  const std::string cached = "DEBUGINFOD_CACHE_PATH=$PWD/cache ";
  const std::string served = cached + "python3 " + kPrograms + "/debuginfod.py served ";

  CHECK_THAT(sandbox.Must(cached + "pprof --text prof"), !Contains("Hidden"));
  CHECK_FALSE(sandbox.Has("cache"));

  const Result result = sandbox.Run(served + "pprof --text prof");
  CHECK(Finds(result.out, " 2 .* Hidden$"));
  CHECK(Finds(result.out, " 2 .* Own@main.c:2$"));
  CHECK_THAT(result.err, !Contains("pprof: "));
  CHECK_THAT(sandbox.Must(served + "pprof --list=Hidden prof"),
             Contains("1: static void Hidden(void) {}"));

  sandbox.Must("rm -rf cache; for file in served/buildid/*/debuginfo; do echo text > $file; done");
  const Result damaged = sandbox.Run(served + "pprof --text prof");
  CHECK(Finds(damaged.out, " 2 .* Work$"));
  CHECK(Finds(damaged.err, R"(cannot be read as an ELF file, so \S+libwork.so has no debug data)"));

  const Result refused = sandbox.Run("rm -rf cache served; " + served + "pprof --text prof");
  CHECK(Finds(refused.out, " 2 .* Work$"));
  CHECK(Finds(refused.err, "cannot fetch .* from DEBUGINFOD_URLS: Connection refused"));
}

}  // namespace
}  // namespace tally::test
