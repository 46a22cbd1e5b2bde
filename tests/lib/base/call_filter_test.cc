// The libraries under systemd's @system-service, as a real seccomp filter.
#include "tests/support/catch.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

const std::string kPrograms = " $TALLY_SOURCE/tests/lib/base/programs/";
const std::string kChecked = " HEAPCHECK=normal HEAP_CHECK_DUMP_DIRECTORY=. ";
const std::string kOften = " CPUPROFILE=cpu CPUPROFILE_FREQUENCY=4000 ";

struct Confined : Sandbox {
  Confined() {
    Must("printf '#ifdef __NR_%s\\n__NR_%s,\\n#endif\\n' $(sed '/^#/d; s/\\w\\+/& &/g'" +
         kPrograms + "system-service.txt) >allowed.h && gcc -I. -o confine" + kPrograms +
         "confine.c");
  }

  void BuildService(const std::string& flags) const {
    Must("gcc -I. -g -fno-builtin -pthread -o service" + kPrograms + "service.c " + flags);
  }

  // Checks that the service has noticed nothing, and that its profile and its leak are right.
  std::string Serve(const std::string& command) const {
    const Result result = Run("rm -f cpu; ulimit -c $(ulimit -Hc); " + command, 60);
    CAPTURE(command, result.err);
    const bool checked = command.find("HEAPCHECK=") != std::string::npos;
    CHECK(result.status == (checked ? 1 : 0));
    CHECK(result.out == "signals 0, children 0\n");
    CHECK_THAT(Must("ls"), !Contains("core"));
    if (checked) CHECK_THAT(result.err, Contains("leaks of 400 bytes in 1 ") && Contains(" lose "));
    if (Has("cpu")) CHECK(Report(*this, "service cpu").Cum("burn") > 0);
    return result.err;
  }
};

TEST_CASE("large blocks get huge pages under a filter as they do without", "[filter]") {
  const Confined confined;
  confined.Must("gcc -fno-builtin" + kPrograms + "blocks.c -ltcmalloc_minimal");
  for (const std::string command : {"./a.out", "./a.out sparse"}) {
    CHECK(confined.Must("./confine kill " + command) == confined.Must(command));
  }
}

TEST_CASE("no library is killed by the filter, whatever the settings", "[filter]") {
  const std::string heap =
      kChecked + "HEAPPROFILE=heap HEAP_PROFILE_TIME_INTERVAL=1 TCMALLOC_SAMPLE_PARAMETER=4096 ";
  const std::string releasing = "TCMALLOC_AGGRESSIVE_DECOMMIT=1 MALLOCSTATS=1 ";
  const std::string fenced = "TCMALLOC_PAGE_FENCE=1 ";
  struct Build {
    std::string flags;
    std::vector<std::string> settings;
  };
  const std::vector<Build> builds = {
      {kHooks + "-lprofiler",
       {kOften, kOften + "CPUPROFILE_WALL=1 CPUPROFILE_INTERVAL=0.01",
        kOften + "CPUPROFILE_REALTIME=1", kOften + "CPUPROFILE_TIMING=1 CPUPROFILE_CONTEXTS=1"}},
      {kFastCounts + "-fno-inline -lprofiler", {kOften}},
      {"-ltcmalloc_minimal", {"", releasing}},
      {"-ltcmalloc_minimal_debug", {fenced}},
      {"-ltcmalloc_debug", {heap + fenced}},
      {"-ltcmalloc", {heap + releasing}},
      {"-ltcmalloc_and_profiler",
       {kOften + heap, kOften + heap + "TCMALLOC_STACKTRACE_METHOD=libunwind",
        kOften + heap + "TCMALLOC_STACKTRACE_METHOD=frame_pointers"}},
      {"-static -lprofiler -ltcmalloc -lstdc++ -lm", {kOften + heap}},
  };
  const Confined confined;
  for (const Build& build : builds) {
    CAPTURE(build.flags);
    confined.BuildService(build.flags);
    for (const std::string& settings : build.settings) {
      confined.Serve(settings + " ./confine kill ./service");
    }
  }
}

TEST_CASE("a filter may come late, on one thread, or on top of another", "[filter]") {
  const Confined confined;
  confined.BuildService("-ltcmalloc_and_profiler");
  const std::string settings = kOften + kChecked + "TCMALLOC_STACKTRACE_METHOD=libunwind ";
  for (const std::string command :
       {"./service main kill", "./service thread kill", "./service thread kill_thread",
        "./service main trap", "./service main deny", "./confine allow ./service thread kill"}) {
    confined.Serve(settings + command);
  }
  confined.Serve(kOften + "./service main ask");
}

TEST_CASE("a filter that allows the calls takes nothing away", "[filter]") {
  const Confined confined;
  confined.BuildService("-lprofiler");
  const bool has_task_clock =
      confined.Serve(kOften + "./service").find("task clock 1") != std::string::npos;
  CHECK_THAT(confined.Serve(kOften + "./confine allow ./service"),
             Contains(has_task_clock ? "task clock 1" : "task clock 0"));

  // Only ptrace can stop this thread.
  WriteProgram(confined, "main.c", R"(
    #include <sys/syscall.h>
    static volatile int ready;
    static void* run(void* unused) {
      syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(long){-1}, NULL, sizeof(long));
      for (ready = 1;;) pause();
    }
    int main(void) {
      for (pthread_create(&(pthread_t){0}, NULL, run, NULL); !ready;) usleep(1000);
    })");
  CHECK_THAT(confined.Must("gcc -pthread main.c -Wl,--no-as-needed -ltcmalloc &&" + kChecked +
                           "./confine allow ./a.out 2>&1"),
             Contains("No leaks found"));
}

TEST_CASE("the launcher's channel works under the filter", "[filter]") {
  const Confined confined;
  confined.Must(R"sh(. "$TALLY_SOURCE/tests/tools/tallyprof/serve.bash"
    build -finstrument-functions
    CPUPROFILE_FREQUENCY=4000 serve --heap ./confine kill ./subject hold serve
    get '/debug/pprof/profile?seconds=0.3' >cpu
    get /debug/pprof/heap >heap
    touch stop; wait $launcher)sh");
  CHECK(Report(confined, "cpu").Calls("parent_work") > 0);
  CHECK(Report(confined, "heap").Flat("hold") == 64 << 20);
}

}  // namespace
}  // namespace tally::test
