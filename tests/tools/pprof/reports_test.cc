// Each output, on real profiles.
#include <fmt/core.h>

#include "tests/support/catch.h"
#include "tests/support/report.h"
#include "tests/tools/pprof/fixtures.h"

namespace tally::test {
namespace {

// Beside Spin, Left calls only malloc, where a sample falls now and then.
const std::string kWithoutMalloc = "--ignore='malloc|_dl_' ";

TEST_CASE("--text has six columns without calls, and nine with them", "[pprof][reports]") {
  const std::string classic = Pprof("--text plain plain.prof");
  CHECK(
      Finds(classic,
            R"(\ATotal: \d+ samples\n[ \d]{8} [ .\d]{5}% [ .\d]{5}% [ \d]{8} [ .\d]{5}% Spin\n)"));

  const std::string counted = Pprof("--text counted counted.prof");
  CHECK(Finds(counted, R"(\ATotal: \d+ samples, 1009 calls\n)"));
  CHECK_THAT(
      counted,
      Contains(
          "\n    flat  flat%   sum%      cum   cum%        calls  self/call total/call  name\n"));
  CHECK(Finds(counted, R"(% {12}5 +[.\d]+ ms +[.\d]+ ms  Spin$)"));
  CHECK(Finds(counted, R"(% {9}1000 +~.* +~.*  Tick$)"));
  CHECK(Finds(counted, R"(% +- +- +-  _start$)"));
  CHECK(Finds(Pprof("--text --calls counted.prof"), R"(name\n.*  Tick\n.*  Spin\n)"));
  CHECK(Finds(Pprof("--text --cum --focus=Left " + kWithoutMalloc + "counted.prof"),
              R"(name\n.*100.0% .*  Spin\n.*100.0% .*  (Left|main)\n)"));
}

TEST_CASE("rows can be lines, addresses or files", "[pprof][reports]") {
  CHECK(Finds(Pprof("--text --lines plain.prof"), R"(% Spin /\S+/demo.cc:12$)"));
  CHECK(Finds(Pprof("--text --addresses plain.prof"), R"(% [0-9a-f]{16} Spin /\S+/demo.cc:12$)"));
  CHECK(Finds(Pprof("--text --files counted.prof"), R"( 1009 .*  /\S+/demo.cc$)"));
  CHECK(Finds(Pprof("--text --filefunctions plain.prof"), R"(% Spin /\S+/demo.cc$)"));
  CHECK(Finds(Pprof("--text --show_addresses plain.prof"), R"(% Left \([0-9a-f]{16}\)$)"));
  CHECK(Finds(Pprof("--text --stacks plain.prof"),
              R"(^Stacks:\n\n(?s:.*)^ {9}\(\w{16}\) /\S+/demo.cc:16:Left$)"));
}

TEST_CASE("filters choose stacks and frames, and leave counts whole", "[pprof][reports]") {
  const Report all(Demo(), "counted.prof");
  const Report right(Demo(), "--focus=Right counted.prof");
  CHECK(right.total == all.total);
  CHECK(right.Cum("main") == all.Cum("Right"));
  CHECK(right.Calls("Spin") == 5);
  CHECK(right.Calls("Tick") == 1000);
  CHECK(right.Calls("Left") == 0);
  CHECK_THAT(Pprof("--text --focus=Right counted.prof"), Contains("those of the whole run"));

  const Report without(Demo(), "--ignore=Right counted.prof");
  CHECK(without.Cum("main") == all.Cum("main") - all.Cum("Right"));
  CHECK(without.Calls("Tick") == 0);
  CHECK(without.Calls("Left") == 1);

  CHECK(Report(Demo(), "--focus='demo.cc:16$' counted.prof").Cum("Right") == 0);
  CHECK(Report(Demo(), kWithoutMalloc + "--hide=Spin counted.prof").Flat("Left") ==
        Report(Demo(), kWithoutMalloc + "counted.prof").Cum("Left"));
  CHECK(Report(Demo(), "--show='^main$' counted.prof").Flat("main") == all.Cum("main"));
  CHECK(Report(Demo(), "--prune_from=Left counted.prof").Flat("Left") == all.Cum("Left"));
  const Report from_left(Demo(), "--show_from=Left counted.prof");
  CHECK(from_left.Cum("Left") == all.Cum("Left"));
  CHECK(from_left.Cum("main") == 0);
}

TEST_CASE("a filter on paths puts no calls on the wrong call site", "[pprof][reports]") {
  const Sandbox sandbox;
  sandbox.Write("sites.c", R"(static inline __attribute__((always_inline)) void Leaf(void) {}
    __attribute__((no_instrument_function)) void Relay(void) { Leaf(); }
    void Middle(int times) {
      Relay();
      while (times-- > 0) Relay();
    }
    void Kept(void) { Middle(2); }
    void Other(void) { Middle(5); }
    int main(void) { Kept(); Other(); })");
  sandbox.Must(
      "gcc -g -finstrument-functions sites.c -lprofiler && "
      "CPUPROFILE=prof CPUPROFILE_CONTEXTS=1 ./a.out");
  const auto sites = [&](const std::string& filter) {
    std::map<std::string, int64_t> calls;
    for (const auto& edge : Report(sandbox, "--show_addresses prof " + filter).edges) {
      if (edge.callee.starts_with("Leaf") && edge.calls) calls[edge.caller] = *edge.calls;
    }
    return calls;
  };
  const auto all = sites("");
  REQUIRE(all.size() == 2);
  CHECK(sites("--focus=Middle") == all);

  // Paths cannot tell how a part divides, so it goes to the function's own address.
  const auto part = sites("--focus=Kept");
  REQUIRE(part.size() == 1);
  CHECK(part.begin()->second == 3);
  CHECK_FALSE(all.contains(part.begin()->first));
}

TEST_CASE("threads are listed and selected by name", "[pprof][reports]") {
  CHECK(Finds(Pprof("--threads counted.prof"),
              R"(ms +[.\d]+% +1007  counted\n.*ms +[.\d]+% +2  worker$)"));
  CHECK(Finds(Pprof("--tags counted.prof"), R"(^ thread: Total (?s:.*)%\): worker$)"));
  const Report worker(Demo(), "--tagfocus=thread=work counted.prof");
  CHECK(worker.Calls("Spin") == 1);
  CHECK(worker.Cum("main") == 0);
  CHECK(Report(Demo(), "--tagignore=worker counted.prof").Calls("Spin") == 4);
}

TEST_CASE("Go's tables carry calls", "[pprof][reports]") {
  CHECK(Finds(
      Pprof("-top -nodecount=1 plain.prof"),
      R"(^Type: cpu\nDuration: .*\nShowing nodes accounting for (?s:.*)cum%\n +[.\d]+m?s .*%  Spin\n\z)"));
  CHECK(Finds(Pprof("-top -unit=us counted.prof"), R"(^ +\d+us .* 5 .*  Spin$)"));
  const std::string peek = Pprof("-peek=Spin counted.prof");
  CHECK(Finds(peek, R"(% +3 +~?[.\d]+ ms \|   Left\n.* 3 .* at demo.cc:16\n)"
                    R"((.* 1 .*\|   \w+\n.* 1 .* at .*\n){2}.* 5 .*\| Spin\n-)"));
  CHECK(Finds(Pprof("-tree counted.prof"), R"(\| Right\n(.*\|   .*\n)*.* 1000 .*\|   Tick$)"));
  CHECK(Finds(Pprof("-traces counted.prof"), R"(thread:  counted\n.*s   Spin\n +Left\n +main\n)"));
  CHECK(Report(Demo(), "-sample_index=calls counted.prof").Flat("Tick") == 1000);
}

TEST_CASE("source and assembly are annotated", "[pprof][reports]") {
  const std::string listing = Pprof("--list='Spin|Tick' counted.prof");
  CHECK(Finds(
      listing,
      R"(\AROUTINE ={22} Spin in /\S+/demo.cc\n +\d+ +\d+ Total samples \(flat / cumulative\)\n +5 calls )"));
  CHECK(Finds(listing, R"(^---\n.*  11: .*\n +\d+ +\d+   12: .*The hot line.\n.*  13: }\n---$)"));
  CHECK(Finds(listing, R"( Tick in .*\n.*\n +1000 calls)"));
  CHECK(
      Finds(Pprof("--disasm=Left plain.prof"), R"(^ +\. +\d+ +[0-9a-f]+: (callq?|bl) .*<Spin>$)"));
  Pprof("--weblist=Left --output=left.html plain.prof");
  CHECK(Finds(Demo().Read("left.html"),
              R"(<summary class="sampled">.*Spin\(60000000\);</summary><pre>[^<]*&#60;Spin&#62;)"));

  const Sandbox elsewhere;
  elsewhere.Must("mkdir src && sed 's/hot line/moved line/; s/$/\\r/' " + kPrograms +
                 "/demo.cc >src/demo.cc");
  CHECK(Finds(Pprof("--list=Spin --trim_path=\"$PWD\" --source_path=" +
                    (elsewhere.path() / "src").string() + " plain.prof"),
              R"(^ +\d+ +\d+   12: .*The moved line.$)"));
}

TEST_CASE("Graphviz draws the graph, with calls on nodes and edges", "[pprof][reports]") {
  const std::string dot = Pprof("--dot counted.prof");
  CHECK(Finds(dot, R"(^N\d+ \[label="Tick\\n.*1000 calls\\r",shape=box)"));
  CHECK(Finds(dot, R"(^N\d+ -> N\d+ \[label="\d+\\n3 calls", weight=)"));
  CHECK(Finds(Pprof("--dot plain.prof"),
              R"x(^N\d+ -> N\d+ \[label=\d+, weight=\d+, style="setlinewidth\(2.000000\)"\];$)x"));
  CHECK_FALSE(Finds(Pprof("--dot --nodecount=2 plain.prof"), "^N3 "));
  CHECK(Pprof("--dot --call_tree plain.prof | grep -c 'label=\"Spin'") == "3\n");
  CHECK_THAT(Pprof("--svg counted.prof"), Contains("1000 calls</text>"));
  CHECK_THAT(Pprof("--pdf counted.prof"), StartsWith("%PDF"));
  CHECK_THAT(Pprof("--ps counted.prof"), StartsWith("%!PS"));
  CHECK_THAT(Pprof("--gif plain.prof"), StartsWith("GIF8"));
  CHECK_THAT(Pprof("--png plain.prof"), StartsWith("\x89PNG"));
  CHECK_THAT(Demo().Run("pprof --dot --focus=nothing plain.prof").err,
             Contains("No nodes to print"));
}

TEST_CASE("viewers are started, or done without", "[pprof][reports]") {
  const std::string headless = "env -u DISPLAY -u WAYLAND_DISPLAY -u BROWSER TMPDIR=\"$PWD\" ";
  for (const std::string output : {"gv", "evince", "web"}) {
    const std::string err =
        Demo().Must(fmt::format("{}pprof --{} plain.prof 2>&1", headless, output));
    CHECK_THAT(Demo().Read(Capture(err, "^Wrote (.*)$")), Contains("Spin"));
  }
  CHECK(Finds(Demo().Must(headless + "BROWSER='echo opening' pprof --web plain.prof 2>&1 | cat"),
              R"(^opening /.*\.svg$)"));

  Demo().Must("mkdir -p only && ln -sf \"$(command -v pprof)\" only/");
  CHECK_THAT(Demo().Run("PATH=only pprof --svg plain.prof").err,
             Contains("install the package graphviz"));
  CHECK_THAT(Demo().Run("PATH=only pprof --disasm=Spin plain.prof").err,
             Contains("install the package binutils"));
  Demo().Must("ln -sf \"$(command -v dot)\" only/");
  CHECK_THAT(Demo().Run(headless + "DISPLAY=:9 PATH=only pprof --gv plain.prof").err,
             Contains("install the package gv"));
}

TEST_CASE("callgrind_annotate shows the true calls", "[pprof][reports]") {
  Pprof("--callgrind counted.prof >counted.callgrind");
  // In the folder of the sources, it takes a file as caller and as callee for two files.
  const std::string tree = Demo().Must(
      "cd / && callgrind_annotate --tree=caller --auto=no --threshold=100 --inclusive=yes "
      "\"$OLDPWD/counted.callgrind\"");
  CHECK(Finds(tree, R"(< .*:Left \(3x\))"));
  CHECK(Finds(Demo().Read("counted.callgrind"), R"(^cfn=\(\d+\)( Tick)?\ncalls=1000 9$)"));
  const std::string total = Demo().Must("callgrind_annotate --auto=no counted.callgrind | tr -d ,");
  CHECK(Capture(total, R"((\d+) .*PROGRAM TOTALS)") ==
        Capture(Pprof("--text counted.prof"), R"(Total: (\d+))"));
}

TEST_CASE("--collapsed has a line for each stack", "[pprof][reports]") {
  const std::string lines = Pprof("--collapsed --focus=Left --prune_from=Spin plain.prof");
  CHECK(Capture(lines, R"(^_start;.*;main;Left\(\);Spin\(long\) (\d+)$)") ==
        FiguresOf(Pprof("--text --focus=Left plain.prof"))["Spin"].second);
}

TEST_CASE("--proto and --raw travel without the binary", "[pprof][reports]") {
  const Sandbox away;
  const std::string folder = away.path().string();
  for (const std::string name : {"counted.prof", "plain.prof", "plain.heap"}) {
    CAPTURE(name);
    Pprof(fmt::format("--proto {} >{}/out.pb.gz", name, folder));
    CHECK(away.Must("gzip -t out.pb.gz && pprof --symbolize=none --json --lines out.pb.gz | grep "
                    "-v caller") == Pprof("--json --lines " + name + " | grep -v caller"));
    CHECK(away.Must("pprof --symbolize=none --json out.pb.gz | sort") ==
          Pprof("--json " + name + " | sort"));
    if (name == "counted.prof") continue;
    Pprof(fmt::format("--raw {} >{}/out.raw", name, folder));
    CHECK(away.Must("pprof --text --show_bytes out.raw") == Pprof("--text --show_bytes " + name));
  }
}

TEST_CASE("profiles are summed and compared by symbol", "[pprof][reports]") {
  const Report one(Demo(), "counted.prof"), two(Demo(), "twice.prof");
  const Report sum(Demo(), "counted counted.prof twice.prof");
  CHECK(sum.Calls("Right", "Tick") == 3000);
  CHECK(sum.Cum("Spin") == one.Cum("Spin") + two.Cum("Spin"));

  const Report change(Demo(), "--diff_base=counted.prof counted twice.prof");
  CHECK(change.Calls("Tick") == 1000);
  CHECK(change.Cum("Spin") == two.Cum("Spin") - one.Cum("Spin"));
  CHECK(
      Finds(Pprof("--text --diff_base=counted.prof twice.prof"), R"( \+1000 +1000 +2000  Tick$)"));
  CHECK(Report(Demo(), "--diff_base=counted.prof --normalize twice.prof").total == 0);
  CHECK(Report(Demo(), "--base=plain.prof plain.prof").functions.empty());
  for (const auto& row :
       Report(Demo(), "--base=counted.prof --drop_negative twice.prof").functions) {
    CHECK(row.flat >= 0);
  }
  CHECK_THAT(Refusal(Demo(), "pprof plain.prof plain.heap"), Contains("cannot combine"));
}

TEST_CASE("a sum that loses the calls names the file that has none", "[pprof][reports]") {
  const std::string files =
      GENERATE("counted.prof plain.prof", "plain.prof counted.prof twice.prof",
               "--base=plain.prof counted.prof");
  const Result result = Demo().Run("pprof --json " + files);
  CHECK_THAT(result.out, Contains(R"("total_calls":null)"));
  CHECK(Finds(result.err,
              "^pprof: plain.prof has no calls, so those of the other profiles are left out$"));
  CHECK_THAT(Demo().Run("pprof counted.prof twice.prof").err, !Contains("left out"));
}

TEST_CASE("the gate passes equal runs and catches growth, across a rebuild", "[pprof][reports]") {
  const Sandbox sandbox;
  sandbox.Write("old.c", R"(
    static int Equal(int a, int b) { return a == b; }
    static int Find(int n) { return Equal(n, n); }
    int main(void) { for (int i = 0; i < 100; ++i) Find(i); })");
  sandbox.Must(R"(set -e
    run() { gcc -O2 -g -finstrument-functions $1/app.c -lprofiler -o app && CPUPROFILE=$2 ./app; }
    mkdir old new && cp old.c old/app.c
    sed '1s/^/\n\n/; s/return Equal(n, n)/int i = 0; while (!Equal(i, n)) ++i; return i/' old.c >new/app.c
    run old first && CPUPROFILE=second ./app
    pprof --diff_base=first --max_call_growth=0 app second
    pprof --proto app first >old.pb.gz
    run new quadratic)");
  const std::string gate = "pprof --diff_base=old.pb.gz app quadratic --max_call_growth=";
  const Result result = sandbox.Run(gate + "10%");
  CHECK(result.status == 3);
  CHECK(Finds(result.out, R"(name\n +100 +5050 +\+4950.0%  Equal\nThe growth came)"));
  CHECK(sandbox.Run(gate + "4950").status == 0);
  CHECK(sandbox.Run(gate + "10 --min_calls=5051").status == 0);
  CHECK(sandbox.Run(gate + "10 --ignore=Equal").status == 0);
  CHECK(sandbox.Run(gate + "10 --focus=Find").status == 3);
  CHECK_THAT(Refusal(sandbox, "pprof --diff_base=first --max_call_growth=1 app quadratic"),
             Contains("rebuilt"));
  CHECK(Demo().Run("pprof --diff_base=plain.prof --max_call_growth=1 counted.prof").status == 1);
}

TEST_CASE("heap profiles have four values and no allocator frames", "[pprof][reports]") {
  CHECK(Finds(Pprof("--text plain plain.heap"), R"(\ATotal: 3.\d MB\n     3.0 .* Left$)"));
  CHECK(Finds(Pprof("--text --show_bytes --lines plain.heap"),
              R"(^ +400 .* Right /\S+/demo.cc:23$)"));
  CHECK(Finds(Pprof("--text --stacks plain.heap"), R"(^400 {6}\(\w{16}\) \S+:23:Right$)"));
  CHECK(Report(Demo(), "--inuse_objects plain.heap").Flat("Right") == 1);
  CHECK(Report(Demo(), "--alloc_objects plain.heap").Flat("Right") == 2);
  CHECK(Report(Demo(), "--alloc_space plain.heap").Flat("Right") == 800);
  CHECK(Finds(Pprof("--dot --heapcheck plain.heap"),
              R"(label="Left.*,style=filled,fillcolor=gray\];$)"));
  Demo().Must("LD_PRELOAD=libtcmalloc.so HEAPPROFILE=again ./plain");
  CHECK(Report(Demo(), "--base=plain.heap plain again.0001.heap").functions.empty());
}

TEST_CASE("the suggested flags remove the calls that they promise", "[pprof][reports]") {
  const Sandbox sandbox;
  sandbox.Write("busy.cc", R"(#include <vector>
    static int Twice(int n) { return 2 * n; }
    int main() {
      std::vector<int> numbers(1000);
      for (int i = 0; i < 5000000; ++i) numbers[i % numbers.size()] = Twice(i);
    })");
  const std::string run =
      " -O2 -g -finstrument-functions busy.cc -lprofiler && CPUPROFILE_FREQUENCY=1000 "
      "CPUPROFILE=prof ./a.out";
  sandbox.Must("g++" + run);
  const Result advice = sandbox.Run("pprof --suggest_excludes a.out prof");
  CHECK(Finds(advice.err, R"(^pprof: instrumentation overhead is \d+% of the samples)"));
  CHECK(Finds(advice.out, R"(^ +33.3% .*=Twice$)"));
  sandbox.Must("g++ " + Capture(advice.out, R"((.*)\n\z)") + run);
  CHECK(Report(sandbox, "prof").total_calls < 10);
}

}  // namespace
}  // namespace tally::test
