// tallyprof-cc, pkg-config and the CMake target in projects' own builds.
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

// Nothing but the programs' folder is known, as for a user with a prefix of their own.
const std::string kBare = "unset CPATH LIBRARY_PATH LD_LIBRARY_PATH; export TMPDIR=$PWD; ";

void WriteProject(const Sandbox& sandbox) {
  sandbox.Write("part.c", "static int one(void) { return 1; }\nint part(void) { return one(); }\n");
  sandbox.Write("main.cc", R"(extern "C" int part();
    int main() { int sum = 0; for (int i = 0; i < 7; i++) sum += part(); return sum != 7; })");
}

// Only a plugin's code refers to that symbol.
void CheckProject(const Sandbox& sandbox, const std::string& program, bool has_plugin = true) {
  sandbox.Must("CPUPROFILE=prof " + program);
  const Report report(sandbox, program + " prof");
  CHECK(report.Calls("main", "part") == 7);
  CHECK(report.Calls("part", "one") == 7);
  CHECK((sandbox.Run("nm " + program + " | grep tallyprof_counts_need").status == 0) == has_plugin);
}

TEST_CASE("configure's probes answer as before, and libtool's libraries count", "[cc]") {
  const Sandbox sandbox;
  WriteProject(sandbox);
  sandbox.Write("configure.ac", R"(AC_INIT([p], [1])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
AC_PROG_CXX
LT_INIT
AC_CHECK_HEADERS([gperftools/profiler.h pthread.h])
AC_CHECK_FUNCS([ProfilerStart dlclose missing])
AC_CHECK_LIB([m], [cos])
AC_CHECK_LIB([tcmalloc], [tc_malloc])
AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
)");
  sandbox.Write("Makefile.am", R"(lib_LTLIBRARIES = libpart.la
libpart_la_SOURCES = part.c
nodist_EXTRA_libpart_la_SOURCES = linked_as.cc
noinst_PROGRAMS = main
main_SOURCES = main.cc
main_LDADD = libpart.la
main_LDFLAGS = -no-install
)");
  sandbox.Must(kBare + R"(autoreconf -i && ./configure && mv config.h plain.h &&
    ./configure CC='tallyprof-cc gcc' CXX='tallyprof-cc g++' && diff plain.h config.h && make)");
  CheckProject(sandbox, "./main");
}

TEST_CASE("CMake counts by compilers, by launchers and by the target", "[cc]") {
  const std::string compilers = "CC='tallyprof-cc gcc' CXX='tallyprof-cc g++' ";
  const std::string launchers = "-DCMAKE_{C,CXX}_{COMPILER,LINKER}_LAUNCHER=tallyprof-cc";
  const auto [variables, options, target] =
      GENERATE_COPY(table<std::string, std::string, std::string>({
          {compilers, "", ""},
          {"", launchers, ""},
          {compilers, launchers, ""},
          {"", "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON", "tallyprof::plugin"},
          {"", "-DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++", "tallyprof::plugin"},
      }));
  CAPTURE(variables, options, target);
  const Sandbox sandbox;
  // CMake has had linker launchers since 3.21.
  if (options == launchers && variables.empty() &&
      sandbox.Must("cmake --help-variable-list").find("LINKER_LAUNCHER") == std::string::npos) {
    return;
  }
  WriteProject(sandbox);
  sandbox.Write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.13)
    project(p C CXX)
    find_package(tallyprof REQUIRED)
    add_executable(main main.cc part.c)
    target_link_libraries(main )" + target +
                                      ")");
  sandbox.Must(kBare + variables +
               "cmake -B out -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH=$TALLY_PREFIX " +
               options + " && cmake --build out");
  CheckProject(sandbox, "out/main");
}

TEST_CASE("Meson takes it as the compiler", "[cc]") {
  const Sandbox sandbox;
  WriteProject(sandbox);
  sandbox.Write("meson.build", R"(project('p', 'c', 'cpp', default_options: ['werror=true'])
assert(not meson.get_compiler('c').has_function('ProfilerStart'))
assert(meson.get_compiler('c').has_function('printf'))
executable('main', 'main.cc', link_with: static_library('part', 'part.c'))
)");
  sandbox.Must(kBare +
               "CC='tallyprof-cc clang' CXX='tallyprof-cc clang++' meson setup out && "
               "ninja -C out");
  CheckProject(sandbox, "out/main");
}

TEST_CASE("ccache keeps counted and plain objects apart", "[cc]") {
  const std::string compiler =
      GENERATE("tallyprof-cc ccache gcc", "tallyprof-cc ccache clang", "ccache tallyprof-cc gcc");
  CAPTURE(compiler);
  const Sandbox sandbox;
  WriteProject(sandbox);
  const std::string statistics = sandbox.Must(
      kBare + "export CCACHE_DIR=$PWD/cache; ccache gcc -O2 -g -c part.c && for turn in 1 2; do " +
      compiler + " -O2 -c part.c; done && tallyprof-cc g++ main.cc part.o && ccache --print-stats");
  CHECK_THAT(statistics, Contains("direct_cache_hit\t1"));
  CheckProject(sandbox, "./a.out");
}

TEST_CASE("pkg-config has the flags for each compiler", "[cc]") {
  const std::string compiler = GENERATE("gcc", "clang");
  const Sandbox sandbox;
  WriteProject(sandbox);
  sandbox.Must(
      compiler + " -O2 part.c main.cc $(PKG_CONFIG_PATH=$TALLY_PREFIX/lib/pkgconfig pkg-config " +
      "--define-variable=libdir=$TALLY_PREFIX/lib --cflags --libs tallyprof-" + compiler + ")");
  CheckProject(sandbox, "./a.out");
}

TEST_CASE("a compiler without a plugin gets the hooks, and that is said once", "[cc]") {
  const Sandbox sandbox;
  WriteProject(sandbox);
  sandbox.Write("other", "#!/bin/sh\ngcc \"$@\" | sed 's/__GNUC_MINOR__ .*/__GNUC_MINOR__ 99/'\n");
  const Result built = sandbox.Run(kBare + R"(chmod +x other && tallyprof-cc ./other -c part.c &&
    tallyprof-cc ./other -c main.cc && tallyprof-cc ./other main.o part.o -lstdc++)");
  CHECK_THAT(built.err,
             Matches("tallyprof-cc: there is no plugin for GCC \\d+.99[^\n]*hooks[^\n]*\n"));
  CheckProject(sandbox, "./a.out", false);
}

TEST_CASE("commands that make no program are as the compiler's own", "[cc]") {
  const std::string compiler = GENERATE("gcc", "clang");
  const Sandbox sandbox;
  WriteProject(sandbox);
  sandbox.Write("empty.S", "");
  sandbox.Write("my words", "-c\r\n\"part.c\" -o 'a part.o'\r\n");
  for (const std::string words :
       {"--version", "-dumpmachine", "", "-E part.c", "-MM part.c", "-fsyntax-only part.c",
        "-c empty.S", "-c missing.c", "-x c-header part.c -o part.gch", "-S part.c",
        "-E part.c -o part.i", "-c part.i", "'@my words'", "-r -nostdlib 'a part.o' -o whole.o",
        "-x c -shared -fPIC - <part.c"}) {
    CAPTURE(compiler, words);
    const auto run = [&](const std::string& start) {
      return sandbox.Run(std::string(kBare).append(start).append(compiler).append(" -Werror ") +
                         words);
    };
    const Result plain = run("command "), wrapped = run("tallyprof-cc ");
    CHECK(wrapped.status == plain.status);
    CHECK(wrapped.out == plain.out);
    CHECK(wrapped.err == plain.err);
  }
  sandbox.Must(kBare + "tallyprof-cc g++ main.cc whole.o");
  CheckProject(sandbox, "./a.out");
}

TEST_CASE("a wrong command names its cause", "[cc]") {
  const Sandbox sandbox;
  CHECK_THAT(sandbox.Run("tallyprof-cc -c main.c").err, Contains("the compiler comes first"));
  CHECK_THAT(sandbox.Run("tallyprof-cc no-such-cc main.c").err, Contains("cannot run no-such-cc"));
}

}  // namespace
}  // namespace tally::test
