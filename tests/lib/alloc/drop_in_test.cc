// The libraries take the place of gperftools' and of glibc's malloc.
#include <cstdlib>

#include "tests/support/catch.h"
#include "tests/support/sandbox.h"

namespace tally::test {
namespace {

const std::string kFolder = "$TALLY_SOURCE/tests/lib/alloc/";

// `paths` are flags that make the compiler find other headers and libraries than ours.
void CheckInterface(const std::string& paths) {
  const Sandbox sandbox;
  sandbox.Must("g++ -std=c++17 -O1 -w -c " + paths + " " + kFolder + "programs/interface.cc");
  for (const char* library : {"tcmalloc_minimal", "tcmalloc", "tcmalloc_and_profiler"}) {
    sandbox.Must("g++ interface.o -Wl,--allow-shlib-undefined " + paths + " -l" + library);
    CHECK(sandbox.Must("./a.out") == "ok\n");
  }
}

TEST_CASE("the interface behaves as gperftools documents it", "[alloc]") { CheckInterface(""); }

TEST_CASE("a binary built against gperftools runs unchanged", "[alloc]") {
  const auto [root, libraries] = GENERATE(table<std::string, std::string>({
      {"gperftools-2.10/usr", "lib/$(gcc -print-multiarch)"},
      {"conda", "lib"},
  }));
  const char* peers = std::getenv("TALLY_PEERS");
  if (peers == nullptr || !std::filesystem::exists(std::filesystem::path(peers) / root)) {
    WARN("skipped: TALLY_PEERS has no " << root);
    return;
  }
  CheckInterface("-I$TALLY_PEERS/" + root + "/include -L$TALLY_PEERS/" + root + "/" + libraries);
}

TEST_CASE("the libraries export the listed symbols", "[alloc]") {
  const Sandbox sandbox;
  const auto compare = [&](const std::string& library, const std::string& columns) {
    return sandbox.Must("export LC_ALL=C; nm -DP --defined-only $TALLY_PREFIX/lib/" + library +
                        ".so.4 | cut -d ' ' -f 1 | grep -v -e ^GLIBC_ -e ^__libc_mallopt -e "
                        "^tallyprof_ | sort | comm " +
                        columns + " - " + kFolder + "exported-symbols.txt");
  };
  CHECK(compare("libtcmalloc_minimal", "-3").empty());
  CHECK(compare("libtcmalloc", "-13").empty());
  CHECK(compare("libtcmalloc_and_profiler", "-13").empty());
}

TEST_CASE("a program that is linked with jemalloc may mix its functions with malloc's", "[alloc]") {
  const Sandbox sandbox;
  sandbox.Write("other.c", R"(
#include <stdlib.h>
#define NEVER(name) void name(void) { abort(); }
NEVER(mallocx) NEVER(rallocx) NEVER(xallocx) NEVER(sallocx) NEVER(dallocx) NEVER(sdallocx))");
  sandbox.Write("main.c", R"(
#include <assert.h>
#include <malloc.h>
#include <string.h>
void *mallocx(size_t, int), *rallocx(void*, size_t, int);
size_t xallocx(void*, size_t, size_t, int), sallocx(void*, int);
void dallocx(void*, int), sdallocx(void*, size_t, int);
enum { kPageAligned = 12, kZeroed = 0x40, kNoCache = 1 << 8 };
int main(void) {
  dallocx(memset(malloc(100), 1, 100), kNoCache);
  char* block = mallocx(100, kZeroed | kNoCache);
  const size_t size = malloc_usable_size(block);
  assert(size >= 100 && sallocx(block, 0) == size && xallocx(block, 1 << 20, 0, 0) == size);
  for (size_t at = 0; at < size; at++) assert(block[at] == 0);
  sdallocx(memset(mallocx(9000, kPageAligned), 1, 9000), 9000, kPageAligned);
  block = rallocx(strcpy(block, "kept"), 9000, kPageAligned | kZeroed);
  assert((size_t)block % 4096 == 0 && block[8999] == 0);
  assert(rallocx(block, (size_t)-1 / 2, 0) == NULL);
  block = rallocx(block, 99000, kNoCache);
  assert(strcmp(block, "kept") == 0);
  free(block);
})");
  sandbox.Must("gcc -shared -fPIC other.c -o other.so && gcc -fno-builtin main.c ./other.so");
  for (const std::string library : {"tcmalloc_minimal", "tcmalloc", "tcmalloc_debug"}) {
    sandbox.Must("LD_PRELOAD=lib" + library + ".so ./a.out");
  }
}

TEST_CASE("a plugin that is opened with RTLD_DEEPBIND works, or the cause is named", "[alloc]") {
  const Sandbox sandbox;
  sandbox.Write("plugin.c", R"(#include <stdlib.h>
    #include <string.h>
    void* make(void) { return malloc(10); }
    void* mix(void) { return free(strdup("text")), NULL; })");
  sandbox.Write("main.c", R"(#include <dlfcn.h>
    #include <stdlib.h>
    int main(int count, char** words) {
      void* plugin = dlopen(words[1], RTLD_NOW | (count > 3 ? RTLD_DEEPBIND : 0));
      free(realloc(((void* (*)(void))dlsym(plugin, words[2]))(), 5000));
    })");
  // Only the caller's own search path leads to the plugins.
  sandbox.Must(R"sh(mkdir plugins
    gcc -fno-builtin -shared -fPIC plugin.c -o plugins/plain.so
    gcc -fno-builtin -shared -fPIC plugin.c -o plugins/linked.so -ltcmalloc_minimal
    gcc -fno-builtin main.c -ldl '-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins')sh");
  const std::string run = "LD_PRELOAD=libtcmalloc_minimal.so ./a.out ";
  CHECK(sandbox.Must(run + "plain.so mix 2>&1").empty());
  sandbox.Must(run + "plain.so make deep && " + run + "linked.so mix deep");
  CHECK_THAT(sandbox.Run(run + "plain.so mix deep").err,
             StartsWith("tcmalloc: plain.so is opened with RTLD_DEEPBIND"));
}

TEST_CASE("the headers suit old and strict compilers", "[alloc]") {
  const Sandbox sandbox;
  sandbox.Write("c.h", R"(
#include <google/malloc_extension_c.h>
#include <google/malloc_hook_c.h>
#include <google/tcmalloc.h>
#include <gperftools/nallocx.h>
)");
  sandbox.Write("cxx.h", R"(
#include <google/malloc_extension.h>
#include <google/malloc_hook.h>
#include "c.h"
)");
  const std::string strict = " -Wall -Wextra -pedantic -Werror -fsyntax-only ";
  sandbox.Must("gcc -std=c89" + strict + "c.h && g++ -std=c++98" + strict + "cxx.h");
}

TEST_CASE("tutorials' link lines work, shared and static", "[alloc]") {
  const Sandbox sandbox;
  sandbox.Write("test.c", R"(
#include <stdlib.h>
int main(void) {
  for (int i = 0; i < 100000; i++) {
    void* volatile block = malloc(120 << 20);
    free(block);
  }
  return 0;
})");
  sandbox.Write("hot.cpp", R"(
#include <thread>
#include <vector>
int main() { std::thread([] { std::vector<int>(1000).clear(); }).join(); }
)");
  const std::string only = GENERATE("so*", "a");
  sandbox.Must("mkdir lib && cp -P $TALLY_PREFIX/lib/*." + only + " lib");
  for (const std::string line :
       {"gcc test.c -ltcmalloc -lprofiler", "gcc test.c -lprofiler -ltcmalloc",
        "gcc test.c -ltcmalloc_minimal -lprofiler", "gcc test.c -ltcmalloc_and_profiler",
        "g++ hot.cpp -lprofiler -ltcmalloc -lpthread"}) {
    CAPTURE(only, line);
    sandbox.Must("LIBRARY_PATH=lib " + line);
    const Result result = sandbox.Run("LD_LIBRARY_PATH=lib MALLOCSTATS=1 CPUPROFILE=prof ./a.out");
    CHECK(result.status == 0);
    CHECK_THAT(result.err,
               Contains("PROFILE: interrupts") && Contains("1              Thread heaps"));
  }
}

TEST_CASE("samples inside the allocator have readable names", "[alloc]") {
  const Sandbox sandbox;
  sandbox.Write("test.c", R"(
#include <stdlib.h>
#include <time.h>
int main(void) {
  while (clock() < CLOCKS_PER_SEC / 2)
    for (int i = 0; i < 10000; i++) free(malloc(120 << 20));
})");
  sandbox.Must("gcc -fno-builtin test.c -ltcmalloc -lprofiler && CPUPROFILE=prof ./a.out");
  CHECK_THAT(sandbox.Must("pprof --text a.out prof"),
             Contains(" tally::alloc::PageHeap::") && !Contains("0x"));
}

TEST_CASE("a program's own clock may allocate", "[alloc]") {
  const Sandbox sandbox;
  sandbox.Write("clock.c", R"(
#include <stdlib.h>
#include <time.h>
int calls;
int clock_gettime(clockid_t clock, struct timespec* now) {
  free(malloc(1 << 20));
  *now = (struct timespec){++calls};
  return 0;
}
int main(void) {
  for (int i = 0; i < 1000; i++) free(malloc(i));
  return calls == 0;
})");
  CHECK(sandbox.Run("gcc -fno-builtin clock.c -ltcmalloc_minimal && ./a.out", 20).status == 0);
}

TEST_CASE("a program with its own operator new links the archive, even with -static", "[alloc]") {
  const Sandbox sandbox;
  sandbox.Write("own.cc", R"(
#include <malloc.h>
#include <cstdio>
void* operator new(size_t size) { return malloc(size + 99); }
int main() { std::printf("%zu", malloc_usable_size(new char)); }
)");
  CHECK(sandbox.Must("g++ -static own.cc -ltcmalloc_minimal && ./a.out") == "112");
}

}  // namespace
}  // namespace tally::test
