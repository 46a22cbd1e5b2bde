#include "tests/support/catch.h"
#include "tests/support/report.h"

namespace tally::test {
namespace {

constexpr std::string_view kProgram = R"(
  #include <gperftools/profiler.h>
  __attribute__((noinline)) void step(void) { __asm__(""); }
  int main(void) { for (int i = 0; i < 7; ++i) step(); }
)";

// The sandbox would otherwise find the installation without any help from the package.
const std::string kPlain = "unset CPATH LIBRARY_PATH LD_LIBRARY_PATH MAKEFLAGS; set -e\n";

TEST_CASE("uninstall removes every file and every folder of ours", "[install]") {
  const Sandbox sandbox;
  const auto after = [&](const std::string& target) {
    return sandbox.Must(kPlain + "make -sC \"$TALLY_BUILD\" DESTDIR=$PWD/root " + target +
                        " >&2; find root -type d -printf '%f/\\n' -o -printf 'file %f\\n'");
  };
  CHECK_THAT(after("install"), Contains("file tallyprof.1") && Contains("file install.md") &&
                                   Contains("file web.png") && Contains("bash-completion/") &&
                                   Contains("gperftools/"));
  CHECK_THAT(after("uninstall"), !Contains("file ") && !Contains("gperftools/"));
}

TEST_CASE("CMake's targets work from a moved installation", "[install]") {
  const Sandbox sandbox;
  sandbox.Write("main.c", kProgram);
  sandbox.Write("CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.13)
    project(user C)
    find_package(tallyprof 99 QUIET)
    set(too_much ${tallyprof_FOUND})
    find_package(tallyprof QUIET COMPONENTS missing)
    if(too_much OR tallyprof_FOUND)
      message(FATAL_ERROR "found what is not there")
    endif()
    find_package(tallyprof 0.1 REQUIRED COMPONENTS pprof tcmalloc_debug)
    foreach(name counts fast_counts tcmalloc_and_profiler_static)
      add_executable(${name} main.c)
      target_link_libraries(${name} tallyprof::${name})
    endforeach()
    target_compile_options(tcmalloc_and_profiler_static PRIVATE -finstrument-functions))");
  sandbox.Must(kPlain + R"(cp -a "$TALLY_PREFIX" 'new place'
    cmake -B out -DCMAKE_C_COMPILER=gcc -DCMAKE_PREFIX_PATH="$PWD/new place"; cmake --build out
    readelf -d out/counts | grep 'new place/lib')");
  for (const std::string name : {"counts", "fast_counts", "tcmalloc_and_profiler_static"}) {
    sandbox.Must((kPlain + "CPUPROFILE=prof out/").append(name));
    CHECK(Report(sandbox, "prof").Calls("step") == 7);
  }
}

TEST_CASE("our flags reach only C and C++, and keep the optimisation level", "[install]") {
  const Sandbox sandbox;
  sandbox.Write("main.c", kProgram);
  sandbox.Write("level.cc", "#ifndef __OPTIMIZE_SIZE__\n#error\n#endif\nvoid more() {}\n");
  sandbox.Write("other.S", ".section .note.GNU-stack, \"\"\n");
  sandbox.Write("CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.13)
    project(user C CXX ASM)
    find_package(tallyprof REQUIRED)
    add_executable(user main.c level.cc other.S)
    target_link_libraries(user tallyprof::fast_counts))");
  sandbox.Must(kPlain +
               R"(cmake -B out -DCMAKE_BUILD_TYPE=MinSizeRel \
      -DCMAKE_C_COMPILER=gcc -DCMAKE_CXX_COMPILER=g++ -DCMAKE_PREFIX_PATH="$TALLY_PREFIX"
    cmake --build out --verbose >commands; CPUPROFILE=prof out/user
    export PKG_CONFIG_PATH=$TALLY_PREFIX/lib/pkgconfig
    g++ -Os -c level.cc $(pkg-config --define-prefix --cflags tallyprof-fast))");
  CHECK(Report(sandbox, "prof").Calls("step") == 7);
  CHECK_THAT(sandbox.Must("grep ' -c .*other.S$' commands"),
             !Contains("-finstrument-functions") && !Contains("fast_counts.h"));
}

TEST_CASE("the package keeps the allocator in a program that names nothing of it", "[install]") {
  const Sandbox sandbox;
  sandbox.Write("main.c", "int main(void) {}");
  sandbox.Write("CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.13)
    project(user C)
    find_package(tallyprof REQUIRED)
    add_link_options(LINKER:--as-needed)
    foreach(name tcmalloc tcmalloc_static)
      add_executable(${name} main.c)
      target_link_libraries(${name} tallyprof::${name})
    endforeach())");
  sandbox.Must(kPlain + R"(cmake -B out -DCMAKE_C_COMPILER=gcc -DCMAKE_PREFIX_PATH="$TALLY_PREFIX"
    cmake --build out
    export PKG_CONFIG_PATH=$TALLY_PREFIX/lib/pkgconfig
    gcc -Wl,--as-needed main.c $(pkg-config --define-prefix --libs libtcmalloc) -o out/by_flags)");
  for (const std::string name : {"tcmalloc", "tcmalloc_static", "by_flags"}) {
    CHECK_THAT(sandbox.Run("MALLOCSTATS=1 out/" + name).err,
               Contains("Bytes in use by application"));
  }
}

TEST_CASE("an archive can be named by its path, with any linker", "[install]") {
  const Sandbox sandbox;
  const std::string linker = GENERATE("bfd", "gold", "lld");
  sandbox.Write("main.c", kProgram);
  sandbox.Must(kPlain + "gcc -fuse-ld=" + linker + R"( -finstrument-functions main.c \
    -I"$TALLY_PREFIX/include" "$TALLY_PREFIX/lib/libprofiler.a"; CPUPROFILE=prof ./a.out)");
  CHECK(Report(sandbox, "prof").Calls("step") == 7);
}

TEST_CASE("bash completes options, and then the command", "[install]") {
  const auto [line, expected] = GENERATE(table<std::string, std::string>({
      {"pprof --inuse_s", "--inuse_space"},
      {"pprof --sample_i", "--sample_index="},
      {"pprof fi", ""},
      {"tallyprof --l", "--leaks --listen="},
      {"tallyprof --ou", "--output="},
      {"tallyprof -o pprof-sy", ""},
      {"tallyprof -o p pprof-sy", "pprof-symbolize"},
      {"tallyprof --listen = localhost : 80 -- pprof-sy", "pprof-symbolize"},
      {"tallyprof ls --l", ""},
  }));
  CHECK(Sandbox().Must("COMP_WORDS=(" + line + R"sh(); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    . "$TALLY_PREFIX/share/bash-completion/completions/$COMP_WORDS"
    $(complete -p $COMP_WORDS | awk '{ print $5 }') $COMP_WORDS "${COMP_WORDS[-1]}"
    printf '%s\n' "${COMPREPLY[@]}" | sort -u | xargs)sh") == expected + "\n");
}

TEST_CASE("an include from a later folder is found", "[layers]") {
  const Sandbox sandbox;
  const auto check = [&](const std::string& file, const std::string& included) {
    return sandbox.Run("install -D <(echo '#include " + included + "') " + file +
                       " && \"$TALLY_SOURCE/tools/check-layers\" " + file);
  };
  CHECK(check("lib/heap/a.cc", "\"lib/base/b.h\"").status == 0);
  CHECK_THAT(check("lib/base/a.h", "\"lib/heap/b.h\"").err,
             Contains("lib/base/a.h:1: lib/base may not include lib/heap/b.h"));
  CHECK(check("lib/base/a.h", "\"lib/base/../heap/b.h\"").status == 1);
  CHECK(check("lib/new/a.h", "<span>").status == 1);
}

TEST_CASE("a raw system call or a CPU's code outside lib/base is found", "[layers]") {
  const Sandbox sandbox;
  const std::string code = GENERATE("syscall(SYS_gettid);", "#ifdef __aarch64__");
  sandbox.Write("code", code);
  const auto check = [&](const std::string& file) {
    return sandbox.Run("install -D code " + file + " && $TALLY_SOURCE/tools/check-layers " + file);
  };
  CHECK(check("lib/base/cpu_a.h").status == 0);
  CHECK_THAT(check("lib/heap/a.cc").err, Contains("belongs in lib/base"));
}

}  // namespace
}  // namespace tally::test
