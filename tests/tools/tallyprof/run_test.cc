#include "tests/support/catch.h"
#include "tests/support/report.h"

namespace tally::test {
namespace {

const std::string kSetUp = ". \"$TALLY_SOURCE/tests/tools/tallyprof/serve.bash\"\n";

TEST_CASE("the launcher profiles a program and says how to see more", "[launcher]") {
  const Sandbox sandbox;
  sandbox.Must(kSetUp + "build -finstrument-functions");

  SECTION("time and calls, with the program's own output left alone") {
    const Result result = sandbox.Run("tallyprof -- ./subject spin thrice ready");
    CHECK(result.status == 0);
    CHECK(result.out == "ready\n");
    CHECK_THAT(result.err, Contains("  step\n") && Contains("pprof --text subject.prof\n"));
    CHECK(Report(sandbox, "subject.prof").Calls("thrice") == 3);
  }
  SECTION("the suggested command works, whatever the file is called") {
    const Result result = sandbox.Run(R"sh(
      tallyprof -o "-it's \$(touch run) é:80" ./subject thrice 2>err
      eval "$(sed -n 's/^  every function *//p' err)")sh");
    CHECK_THAT(result.out, Contains("thrice"));
    CHECK_FALSE(sandbox.Has("run"));
  }
  SECTION("the processes of a script are summed, and those of an earlier run are not") {
    const std::string script =
        "tallyprof -o p sh -c 'cd /; \"$0\" thrice; \"$0\" thrice; :' $PWD/subject";
    sandbox.Must(script);
    CHECK_THAT(sandbox.Must(script + " 2>&1 | awk '/ thrice$/ { print $6 }'"), Equals("6\n"));
  }
  SECTION("an installation can be moved, even to a path with a space") {
    const Result result = sandbox.Run(R"(
      cp -a "$TALLY_PREFIX" 'new place' && ln -s 'new place/bin/tallyprof' link
      env -i ./link ./subject thrice)");
    CHECK_THAT(result.err, Contains("  thrice\n") && Contains("new place/bin/pprof' --text"));
  }
  SECTION("a static program runs, and the lack of a profile is explained") {
    const Result result = sandbox.Run(kSetUp + R"(
      tallyprof ./subject thrice 2>/dev/null
      build -static && tallyprof ./subject ready)");
    CHECK(result.status == 0);
    CHECK_THAT(result.err, Contains("no profile was written: a static"));
  }
}

TEST_CASE("--wall finds the wait, and says how to see more", "[launcher]") {
  const Sandbox sandbox;
  sandbox.Must(kSetUp + "build");
  const std::string report = sandbox.Must("tallyprof --wall ./subject nap 2>&1");
  CHECK_THAT(report, Contains(" nap\n") && Contains("--sample_index=wall subject.prof"));
  CHECK(Report(sandbox, "--sample_index=wall subject.prof").Seconds("nap") > 0.4);
}

TEST_CASE("--heap names the heavy caller of a program's own allocation function", "[launcher]") {
  const Sandbox sandbox;
  CHECK_THAT(sandbox.Must(R"(
    { echo '#include <stdlib.h>'
      echo 'void* get(int bytes) { return malloc(bytes); }'
      echo 'void weighty(void) { get(8 << 20); }'
      for n in {10..40}; do echo "void light$n(void) { get(8); }"; done
      echo 'int main(void) {' light{10..40}'();' 'weighty(); }'; } >main.c
    gcc main.c && tallyprof --heap ./a.out 2>&1)"),
             Contains("% get\n") && Contains("% weighty\n") && !Contains("light40"));
}

TEST_CASE("--heap shows the peak, and --leaks what was lost", "[launcher]") {
  const Sandbox sandbox;
  sandbox.Must(kSetUp + "build");

  CHECK_THAT(sandbox.Must("tallyprof --heap ./subject hold free 2>&1"),
             Contains("% hold\n") && Contains("--alloc_space subject.heap.0001.heap"));
  CHECK(Report(sandbox, "subject.heap").Flat("hold") == 64 << 20);

  CHECK_THAT(sandbox.Must("tallyprof --leaks ./subject hold 2>&1"), Contains("No leaks found"));
  CHECK_FALSE(sandbox.Has("subject.leaks.d"));
  const Result result = sandbox.Run("tallyprof --leaks -o lost ./subject lose hold");
  CHECK(result.status == 1);
  CHECK_THAT(result.err, Contains("100.0% lose\n"));
  CHECK(Report(sandbox, "lost").total == 10000);
}

TEST_CASE("the launcher stands in for the program", "[launcher]") {
  const Sandbox sandbox;

  SECTION("input and exit status") {
    const Result result = sandbox.Run("echo in | tallyprof sh -c 'cat; exit 42'");
    CHECK(result.status == 42);
    CHECK(result.out == "in\n");
  }
  SECTION("death by a signal") {
    CHECK(sandbox.Must(R"(python3 -c 'import subprocess
print(subprocess.run(["tallyprof", "sh", "-c", "kill -SEGV $$"]).returncode)')") == "-11\n");
  }
  SECTION("signals are passed on") {
    CHECK(sandbox.Must(kSetUp + R"(
      build
      tallyprof ./subject signals >out &
      await grep ready out
      for signal in HUP USR1 WINCH; do kill -$signal $!; await grep $signal out; done
      kill $!; wait $!; cat out)") == "ready\nHUP\nUSR1\nWINCH\n");
  }
  SECTION("a terminal's interrupt arrives once") {
    sandbox.Must(kSetUp + "build");
    CHECK(sandbox.Must(R"(python3 -c 'import os, pty, time
pid, terminal = pty.fork()
if pid == 0: os.execlp("tallyprof", "tallyprof", "./subject", "signals")
lines = os.fdopen(terminal)
lines.readline()
os.write(terminal, b"\x03")
time.sleep(0.3)
os.kill(pid, 15)
print("".join(iter(lines.readline, "tallyprof: CPU time\n")).count("INT"))')") == "1\n");
  }
  SECTION("ignored and blocked signals, and open files, are inherited as they are") {
    const std::string start = "env --ignore-signal=CHLD,HUP --block-signal=USR2 ";
    const std::string launch = start + "tallyprof ";
    for (const std::string probe : {"grep -E 'SigIgn|SigBlk' /proc/self/status",
                                    "ls /proc/self/fd 7</dev/null | grep -v ..."}) {
      CHECK(sandbox.Must(launch + probe) == sandbox.Must(start + probe));
    }
  }
}

TEST_CASE("a mistake is named, and nothing is run", "[launcher]") {
  const Sandbox sandbox;
  const auto [arguments, status, message] = GENERATE(table<std::string, int, std::string>({
      {"", 125, "no command"},
      {"--hep touch ran", 125, "--hep is not an option"},
      {"-o", 125, "-o needs a value"},
      {"--heap --wall touch ran", 125, "only one of"},
      {"-o missing/p touch ran", 125, "cannot write missing/p: No such file"},
      {"-o . touch ran", 125, "not a regular file"},
      {"-o .command ./.command", 125, "would overwrite the program"},
      {"--listen=65536 touch ran", 125, "is not PORT"},
      {"--listen=::1 touch ran", 125, "is not PORT"},
      {"--listen=0.0.0.0:0 touch ran", 125, "must send a token"},
      {"--listen=0 --token_file=/dev/null touch ran", 125, "holds no token"},
      {"--listen=0 --leaks touch ran", 125, "cannot be used"},
      {"-p 99999999", 125, "there is no process 99999999"},
      {"-p '12 13'", 125, "the id of one process"},
      {"-p $$ touch ran", 125, "either -p or a command"},
      {"-p $$ --heap", 125, "only CPU and wall time"},
      {"-p $$ --seconds=soon", 125, "--seconds needs"},
      {"--seconds=1 touch ran", 125, "-p"},
      {"./missing", 127, "cannot run ./missing: No such file"},
      {"./.command", 126, "Permission denied"},
  }));
  const Result result = sandbox.Run("tallyprof " + arguments);
  CHECK(result.status == status);
  CHECK_THAT(result.err, Contains(message));
  CHECK(sandbox.Must("ls").empty());
}

}  // namespace
}  // namespace tally::test
