// The allocator takes effect however the program is linked.
#include "tests/support/catch.h"
#include "tests/support/report.h"

namespace tally::test {
namespace {

// Its main names no symbol of ours.
void BuildThinProgram(const Sandbox& sandbox, const std::string& flags) {
  sandbox.Write("core.c", R"(
    #include <pthread.h>
    #include <stdlib.h>
    static void *volatile last;
    static void *lose(void *unused) { last = malloc(4321); last = 0; return unused; }
    int run(void) {
      pthread_t thread;
      pthread_create(&thread, 0, lose, 0);
      return pthread_join(thread, 0);
    })");
  sandbox.Write("main.c", "int run(void); int main(void) { return run(); }");
  sandbox.Must("gcc -g -shared -fPIC -pthread core.c -o libcore.so && " +
               ("gcc -g -Wl,--as-needed main.c -L. -Wl,-rpath,$PWD -lcore " + flags));
}

void CheckLeakIsFound(const Sandbox& sandbox) {
  const Result result = sandbox.Run("HEAPCHECK=normal HEAP_CHECK_DUMP_DIRECTORY=. ./a.out");
  CHECK(result.status == 1);
  CHECK_THAT(result.err, Contains("leaks of 4321 bytes"));
}

TEST_CASE("a program that names nothing of the allocator keeps it", "[alloc][linking]") {
  const std::string linker = GENERATE("-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld");
  const Sandbox sandbox;
  BuildThinProgram(sandbox, linker + " -ltcmalloc");
  CheckLeakIsFound(sandbox);
  for (const char* name : {"tcmalloc_minimal", "tcmalloc_debug", "tcmalloc_minimal_debug"}) {
    BuildThinProgram(sandbox, linker + " -l" + name);
    CHECK_THAT(sandbox.Run("MALLOCSTATS=1 ./a.out").err, Contains("Bytes in use by application"));
  }
}

TEST_CASE("it keeps the allocator and the profiler together", "[alloc][linking]") {
  const std::string flags = GENERATE(
      "-ltcmalloc -lprofiler", "-lprofiler -ltcmalloc", "-fuse-ld=lld -ltcmalloc -lprofiler",
      "-fuse-ld=gold -ltcmalloc -lprofiler", "-fuse-ld=lld -ltcmalloc_and_profiler");
  CAPTURE(flags);
  const Sandbox sandbox;
  BuildThinProgram(sandbox, flags);
  CheckLeakIsFound(sandbox);
  sandbox.Must("CPUPROFILE=prof ./a.out && pprof --text a.out prof");
}

TEST_CASE("the allocator alone starts no CPU profile", "[alloc][linking]") {
  const Sandbox sandbox;
  BuildThinProgram(sandbox, "-ltcmalloc");
  sandbox.Must("CPUPROFILE=prof ./a.out");
  CHECK(!sandbox.Has("prof"));
}

TEST_CASE("a static program keeps the allocator, whatever of <malloc.h> it calls",
          "[alloc][linking]") {
  const std::string library = GENERATE("tcmalloc", "tcmalloc_minimal", "tcmalloc_minimal_debug");
  const Sandbox sandbox;
  sandbox.Write("main.c", R"(
    #define _GNU_SOURCE
    #include <gperftools/malloc_extension_c.h>
    #include <malloc.h>
    #include <mcheck.h>
    #include <stdlib.h>
    #include <string.h>
    static int is_ours(void *block) {
      return MallocExtension_GetOwnership(block) == MallocExtension_kOwned;
    }
    int main(int count, char **words) {
      if (count > 1) mtrace(), muntrace(), mcheck(0), mprobe(0), mallinfo(), malloc_stats();
      mallopt(M_ARENA_MAX, 1);
      free(memset(malloc(32 << 20), 1, 32 << 20));
      malloc_trim(0);
      if (malloc_info(0, stdout) != 0 || malloc_info(1, stdout) == 0) return 2;
      return !(is_ours(malloc(1)) && is_ours(reallocarray(0, 2, 3)) && is_ours(strdup(*words)) &&
               is_ours(pvalloc(1)) && malloc_usable_size(aligned_alloc(64, 64)) >= 64);
    })");
  CHECK_THAT(sandbox.Must("gcc -w -fno-builtin -static main.c -l" + library + " && ./a.out"),
             StartsWith("<malloc version=\"1\">") && EndsWith("</malloc>\n"));
}

}  // namespace
}  // namespace tally::test
