#include "tests/lib/sampler/known_waits.h"
#include "tests/support/programs.h"

namespace tally::test {
namespace {

// `start COMMAND...` sets `target` once the command runs.
const std::string kSetUp = R"sh(
  . "$TALLY_SOURCE/tests/tools/tallyprof/serve.bash"
  gcc "$TALLY_SOURCE/tests/tools/tallyprof/programs/under.c" -o under
  start() {
    ./under traceable "$@" >out <&0 &
    target=$!
    trap 'touch stop; kill $target 2>/dev/null || true; wait' EXIT
    await eval '[[ $(</proc/$target/comm) != @(bash|under) ]]'
  }
)sh";

bool HasNamespaces(const Sandbox& sandbox) {
  const bool has_them = sandbox.Run("unshare -Urm mount -t tmpfs none .").status == 0;
  if (!has_them) WARN("this system allows no user namespace, so the case is not tried");
  return has_them;
}

TEST_CASE("attaching finds each state's time in threads that start meanwhile", "[attach]") {
  const Sandbox sandbox;
  sandbox.Must(kSetUp + kBuildWaits + "\nrule=" + GENERATE("usual", "no-perf") + R"sh(
    mkfifo go; exec 3<>go
    start ./waits <go
    CPUPROFILE_FREQUENCY=250 ./under $rule tallyprof -p $target --wall -o p 2>err &
    await grep 'until it ends' err
    echo >&3
    wait $target; wait $!)sh");
  CheckKnownWaits(sandbox, sandbox.Read("out"));
  CHECK_THAT(sandbox.Read("err"), Contains("[all threads]") && Contains("pprof --states p\n"));
}

TEST_CASE("redis answers rightly through 100 attachments, a third of them killed",
          "[attach][redis]") {
  const Sandbox sandbox;
  sandbox.Must(kSetUp + R"sh(
    start redis-server --port 0 --unixsocket socket --save ''
    await redis-cli -s socket ping
    until [[ -e stop ]]; do redis-cli -s socket -r 2000 incr count; done >replies &
    load=$! rules=(usual no-perf) modes=(--cpu --cpu --wall --wall)
    export CPUPROFILE_FREQUENCY=1000
    for n in {1..100}; do
      attach=(./under ${rules[n % 2]} tallyprof -p $target ${modes[n % 4]} -o p$n)
      if ((n % 3)); then "${attach[@]}" --seconds=0.03; continue; fi
      mkfifo said; "${attach[@]}" 2>said &
      { grep -qm1 'profiling process'; sleep 0.0$((n % 4))$((n % 10)); kill -KILL $!; } <said
      wait $! || rm said
    done
    touch stop; wait $load
    grep -E 'TracerPid|State' /proc/$target/status >status)sh");
  CHECK(sandbox.Must("awk '$0 != NR; END { print (NR > 2000), NR % 2000 }' replies") == "1 0\n");
  CHECK_THAT(sandbox.Read("status"), Matches(R"(State:\s+[RS] .*\nTracerPid:\s+0\n)"));
  const auto samples = NumbersIn(sandbox.Must(R"(pprof --collapsed p[1-9]* | awk '!/^\[unsampled/ {
    all += $NF; if (/^([^;]*;__libc_start_main|_*clone3?;)/) whole += $NF } END { print whole, all }')"));
  CHECK(samples.at(1) > 100);
  CHECK(samples.at(0) * 100 > samples.at(1) * 95);
}

TEST_CASE("attaching gives whole stacks in stubs, and across untouched buffers", "[attach]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "main.c", R"(
    NOINLINE void calls_out(void) { for (;;) KEEP(abs(1)); }
    NOINLINE void* has_buffer(void* unused) {
      char buffer[40000];
      KEEP(buffer);
      calls_out();
      KEEP(buffer);
    }
    int main(void) {
      pthread_t thread;
      pthread_create(&thread, 0, has_buffer, 0), pthread_join(thread, 0);
    })");
  sandbox.Must(kSetUp + R"(gcc -g -O2 -fno-builtin -pthread main.c; start ./a.out
    CPUPROFILE_FREQUENCY=500 tallyprof -p $target --seconds=0.7 -o p)");
  const Report report(sandbox, "p");
  const int64_t sampled = report.total - report.Cum("[unsampled CPU time]");
  CHECK(sampled > 0);
  CHECK(report.Cum("start_thread") * 10 > sampled * 9);
}

TEST_CASE("attaching names code whose files are replaced, or in a container", "[attach]") {
  const Sandbox sandbox;
  WriteProgram(sandbox, "part.c", "void in_library(void) { burn(0.01), leaf(); }");
  WriteProgram(sandbox, "main.c", R"(
    void in_library(void);
    static void in_program(void) { for (;;) in_library(); }
    int main(void) { puts("ready"), fflush(stdout), in_program(); })");
  const std::string build = kSetUp + R"(
    gcc -shared -fPIC part.c -o libpart.so; gcc main.c -L. -lpart -Wl,-rpath,'$ORIGIN'
    ready() { await grep ready out; }
  )";
  SECTION("replaced") {
    sandbox.Must(build + R"(start ./a.out; ready
      for file in a.out libpart.so; do cp under new; mv new $file; done
      tallyprof -p $target --seconds=0.3 -o p)");
  }
  SECTION("in a container, ended by Ctrl-C") {
    if (!HasNamespaces(sandbox)) return;
    sandbox.Must(build + R"(mkdir box
      start unshare -Urm sh -c 'mount -t tmpfs none box; mv a.out libpart.so box; exec box/a.out'
      ready; tallyprof -p $target -o p 2>err &
      await grep 'until Ctrl-C' err; sleep 0.3; kill -INT $!; wait $!)");
  }
  const Report report(sandbox, "p");
  CHECK(report.Cum("in_library") > 0);
  CHECK(report.Cum("in_program") >= report.Cum("in_library"));
}

TEST_CASE("without permission to attach, the message names what is missing", "[attach]") {
  const Sandbox sandbox;
  const auto refusal = [&](const std::string& words) {
    const Result result =
        sandbox.Run(kSetUp + "rm -f stop out; build; start ./subject private ready serve\n" +
                    "await grep ready out; " + words + " tallyprof -p $target");
    CHECK(result.status == 125);
    CHECK_FALSE(sandbox.Has("subject.prof"));
    return result.err;
  };
  CHECK_THAT(refusal("./under no-tracing"), Contains("CAP_SYS_PTRACE"));
  if (HasNamespaces(sandbox)) CHECK_THAT(refusal("unshare -U"), Contains("CAP_SYS_PTRACE"));
}

}  // namespace
}  // namespace tally::test
