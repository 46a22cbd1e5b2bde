// No profile is lost to what servers, sandboxes and full disks do.
#include <unistd.h>

#include <csignal>

#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

constexpr const char* kService = R"(
  void* volatile kept;
  NOINLINE void serve(void) { kept = malloc(1000); }
  void close_all(void) { for (int number = 3; number < 1024; number++) close(number); }
  void drop(void) { REQUIRE(setgid(65534) == 0 && setuid(65534) == 0); }
  int main(int count, char **words) {
    for (const char *step = words[1]; *step; step++) {
      int status;
      if (*step == 'c') close_all();
      if (*step == 'd') drop();
      if (*step == 'r') REQUIRE(chroot("empty") == 0 && chdir("/") == 0);
      if (*step == 'm') REQUIRE(chdir("/proc") == 0);
      if (*step == 'f' && fork() != 0) return wait(&status), status != 0;
      if (*step == 'x') return execl(getenv("SELF"), "service", step + 1, NULL);
    }
    for (int i = 0; i < 1000; i++) serve();
  })";

// Another user must be able to read the libraries.
const std::string kSetUp = R"(
  cp -L "$TALLY_PREFIX"/lib/{libprofiler.so.0,libtcmalloc.so.4} .; mkdir -p empty
  export SELF=$PWD/a.out LD_LIBRARY_PATH=$PWD
)";

bool IsRoot() {
  if (getuid() != 0) WARN("only root can drop privileges");
  return getuid() == 0;
}

TEST_CASE("a service's profile outlives its descriptors and its privileges", "[files]") {
  if (!IsRoot()) return;
  const Sandbox sandbox;
  BuildProgram(sandbox, kService);
  const std::string run = kSetUp + "chmod 755 .; rm -rf p*; CPUPROFILE=p ./a.out ";
  for (const std::string steps : {"cd", "dc", "crd", "fdf", "fdx", "dcf", "fdcxf", "mdx"}) {
    CAPTURE(steps);
    sandbox.Must(run + steps);
    CHECK(Report(sandbox, "a.out p*").Calls("serve") == 1000);
  }
}

TEST_CASE("so does its heap profile", "[files]") {
  if (!IsRoot()) return;
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", kService);
  sandbox.Must("gcc -g main.c -ltcmalloc");
  const auto [steps, dump] = GENERATE(table<std::string, std::string>({
      {"cd", "h.0001.heap"},
      {"dc", "h.0001.heap"},
      {"fdf", "$(ls -S h.user-65534/*.0001.heap | head -n 1)"},
  }));
  CAPTURE(steps);
  sandbox.Must(kSetUp + "chmod 755 .; HEAPPROFILE=h ./a.out " + steps);
  CHECK(Report(sandbox, "a.out " + dump).Flat("serve") == 1'000'000);
}

TEST_CASE("a process that can reach no file of its own says so, and runs on", "[files]") {
  if (!IsRoot()) return;
  const Sandbox sandbox;
  BuildProgram(sandbox, kService);
  sandbox.Must(kSetUp + "chmod 755 .; mkdir -m 700 private; mkdir -m 777 spare");
  const Result moved = sandbox.Run(kSetUp + "TMPDIR=$PWD/spare CPUPROFILE=private/p ./a.out dc");
  CHECK(moved.status == 0);
  CHECK_THAT(moved.err, Contains("Permission denied") && Contains("the profile is in"));
  CHECK(Report(sandbox, "a.out spare/p_*").Calls("serve") == 1000);
  const Result child = sandbox.Run(kSetUp + "CPUPROFILE=private/p ./a.out fdx");
  CHECK(child.status == 0);
  CHECK_THAT(child.err, Contains("Can't turn on cpu profiling for 'private/p_"));
}

TEST_CASE("a program that starts in a folder where it cannot write uses the first's", "[files]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, kService);
  sandbox.Must(kSetUp + "CPUPROFILE=p ./a.out mx");
  CHECK(Report(sandbox, "a.out p_*").Calls("serve") == 1000);
}

TEST_CASE("a child that drops its privileges and executes leaves no empty file", "[files]") {
  if (!IsRoot()) return;
  const Sandbox sandbox;
  BuildProgram(sandbox, kService, "-ltcmalloc");
  CHECK(sandbox.Must(kSetUp + "chmod 755 .; export CPUPROFILE=p HEAPPROFILE=h\n"
                              "./a.out fdx; ./a.out dx; unset CPUPROFILE HEAPPROFILE\n"
                              "find p* h* -type f -empty") == "");
}

TEST_CASE("a program finds each profile through its own descriptor", "[files]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <sys/stat.h>
    int main(void) {
      char name[] = "pXXXXXX";
      struct stat own, named;
      const int file = mkstemp(name);
      for (int i = 0; i < 2; i++) ProfilerStart(name), ProfilerFlush(), leaf(), ProfilerStop();
      REQUIRE(fstat(file, &own) == 0 && stat(name, &named) == 0);
      return own.st_ino != named.st_ino || own.st_size == 0;
    })");
  sandbox.Must("./a.out");
}

TEST_CASE("a full pipe on standard error keeps no signal from killing", "[files]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", R"(
    int main(void) {
      int ends[2];
      void *volatile kept = malloc(1234567);
      pipe2(ends, O_NONBLOCK);
      while (write(ends[1], "x", 1) == 1) continue;
      fcntl(ends[1], F_SETFL, 0), dup2(ends[1], 2), raise(SIGTERM);
    })");
  CHECK(sandbox.Run("gcc -g main.c -ltcmalloc; HEAPPROFILE=h ./a.out", 30).status == 128 + SIGTERM);
  CHECK(Report(sandbox, "a.out h.heap.peak").Flat("main") == 1234567);
}

TEST_CASE("a full disk leaves the flushed profile", "[files]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <sys/stat.h>
    NOINLINE void late(void) { KEEP(0); }
    int main(void) {
      struct stat file;
      leaf(), ProfilerFlush(), stat("p", &file);
      setrlimit(RLIMIT_FSIZE, &(struct rlimit){file.st_size, file.st_size});
      late();
    })");
  CHECK_THAT(sandbox.Must("CPUPROFILE=p ./a.out 2>&1 | cat"), EndsWith("File too large\n"));
  CHECK(Report(sandbox, "a.out p").Calls("leaf") == 1);
}

TEST_CASE("a program that runs out of memory leaves its profiles", "[files]") {
  const Sandbox sandbox;
  BuildProgram(sandbox, R"(
    #include <sys/mman.h>
    int main(void) {
      void *volatile kept = malloc(1234);
      for (int i = 0; i < 1000; i++) leaf();
      for (size_t bytes = 1 << 30; bytes >= 4096; bytes /= 2) {
        while (mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {}
      }
      abort();
    })",
               kHooks + "-ltcmalloc");
  const std::string limit = GENERATE("-v", "-d");
  CHECK(sandbox.Run("ulimit " + limit + " 300000; CPUPROFILE=p HEAPPROFILE=h ./a.out").status ==
        128 + SIGABRT);
  CHECK(Report(sandbox, "a.out p").Calls("leaf") == 1000);
  CHECK(Report(sandbox, "a.out h.0001.heap").Flat("main") == 1234);
}

TEST_CASE("a signal that kills leaves both profiles, however they are linked", "[files]") {
  const std::string libraries =
      GENERATE("-ltcmalloc -lprofiler", "-lprofiler -ltcmalloc", "-ltcmalloc_and_profiler",
               "-static -ltcmalloc -lprofiler", "-ltcmalloc -DOPENS");
  CAPTURE(libraries);
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", R"(
    int main(void) {
    #ifdef OPENS
      dlopen("libprofiler.so.0", RTLD_NOW);
    #else
      struct sigaction action;
      REQUIRE(sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    #endif
      void *volatile kept = malloc(1234567);
      burn(0.1), raise(SIGTERM);
    })");
  sandbox.Must("gcc -g main.c -Wl,--no-as-needed " + libraries);
  CHECK(sandbox.Run("CPUPROFILE=p HEAPPROFILE=h ./a.out", 30).status == 128 + SIGTERM);
  CHECK(Report(sandbox, "a.out p").Cum("burn") > 0);
  CHECK(Report(sandbox, "a.out h.0001.heap").Flat("main") == 1234567);
}

TEST_CASE("each program of a process that executes itself keeps its heap dumps", "[files]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", R"(
    #include <gperftools/heap-profiler.h>
    int main(int count, char **words) {
      const int life = atoi(words[1]);
      void *volatile kept = malloc(1111111 * life);
      HeapProfilerDump("before the restart");
      char next[] = {'1' + life, 0};
      char *own[] = {"HEAPPROFILE=h", getenv("LD_LIBRARY_PATH") - 16, NULL};
      if (life < 3) execle(words[0], "./a.out", next, NULL, life == 1 ? own : environ);
    })");
  CHECK(sandbox.Must(R"(gcc main.c -ltcmalloc; HEAPPROFILE=h ./a.out 1
    cat h*.heap | grep -owE '1111111|2222222|3333333' | sort -u | xargs)") ==
        "1111111 2222222 3333333\n");
}

TEST_CASE("processes with one pid in several namespaces keep their profiles", "[files]") {
  const Sandbox sandbox;
  if (sandbox.Run("unshare -pf true").status != 0) {
    WARN("this user cannot make a PID namespace");
    return;
  }
  BuildProgram(sandbox, "int main(void) { leaf(); }");
  sandbox.Must(
      "export CPUPROFILE=p CPUPROFILE_USE_PID=1; for _ in 1 2 3; do unshare -pf ./a.out; done");
  CHECK(Report(sandbox, "a.out p_1 p_1_2 p_1_3").Calls("leaf") == 3);
}

TEST_CASE("the launcher sums the programs that a static command starts", "[files]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "job.c", "int main(void) { for (int i = 0; i < 1000; i++) leaf(); }");
  WriteProgram(sandbox, "driver.c", R"(
    int main(int count, char **words) {
      for (int i = 0; i < atoi(words[1]); i++) fork() ? wait(NULL) : execl("./job", "job", NULL);
    })");
  sandbox.Must("gcc -g -finstrument-functions job.c -o job; gcc -static driver.c -o driver");
  CHECK_THAT(sandbox.Must("tallyprof -o p ./driver 3 2>&1"), Matches("[^]* 3000 .* leaf\n[^]*"));
  sandbox.Must("tallyprof -o only ./driver 1");
  CHECK(Report(sandbox, "only").Calls("leaf") == 1000);
}

TEST_CASE("the launcher reports although one program has gone", "[files]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c",
               "NOINLINE void WORK(void) { burn(0.1); } int main(void) { WORK(); }");
  sandbox.Must("gcc -DWORK=probing main.c -o probe; gcc -g -DWORK=real_work main.c -o job");
  CHECK_THAT(sandbox.Must("tallyprof -o p sh -c './probe; rm probe; ./job' 2>&1"),
             Contains(" real_work\n") && Contains("its functions are shown as addresses"));
}

}  // namespace
}  // namespace tally::test
