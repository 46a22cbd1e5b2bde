// Agreement with gperftools' pprof and Go's, in both directions.
#include <fmt/core.h>

#include "tests/support/catch.h"
#include "tests/tools/pprof/fixtures.h"

namespace tally::test {
namespace {

// Without the option, it drops the callers of a program that has one hot path.
const std::string kPerl = "$TALLY_PEERS/bin/perl-pprof --text --no-auto-signal-frm ";
const std::string kGo = "$TALLY_PEERS/bin/go-pprof -top -nodefraction=0 ";

// The three spell glibc's internal functions differently, so the program's own are compared.
void CheckAgreement(const std::string& peer_table, const std::string& our_table,
                    std::initializer_list<const char*> names = {"main", "Left", "Right", "Spin",
                                                                "Worker"}) {
  INFO(peer_table << our_table);
  Figures peer = FiguresOf(peer_table), ours = FiguresOf(our_table);
  for (const char* name : names) {
    REQUIRE(ours.contains(name));
    CHECK(peer[name] == ours[name]);
  }
}

TEST_CASE("Go's and Perl's pprof read our files and agree with us", "[pprof][peers]") {
  if (!HasPeer("bin")) return;
  CheckAgreement(Demo().Must(kPerl + "plain plain.prof"), Pprof("--text plain plain.prof"));
  Pprof("--raw plain.prof >plain.raw");
  CheckAgreement(Demo().Must(kPerl + "plain.raw"), Pprof("--text plain plain.prof"));
  CheckAgreement(Demo().Must(kGo + "-sample_index=samples plain plain.prof"),
                 Pprof("--text plain.prof"));

  Pprof("--proto counted.prof >counted.pb.gz");
  for (const std::string value : {"samples", "calls"}) {
    // The columns for calls are cut out.
    const std::string ours =
        Pprof("--top --trim=false --sample_index=" + value + " counted.prof | cut -c1-42,78-");
    for (const std::string files : {" counted counted.prof", " counted.pb.gz"}) {
      const std::string theirs =
          Demo().Must(fmt::format("{}-sample_index={}{}", kGo, value, files));
      if (value == "samples") CheckAgreement(theirs, ours);
      // Go's pprof adds a function's calls to the cumulative figure of its caller, too.
      for (const char* name : {"main", "Left", "Right", "Spin", "Worker"}) {
        CHECK(FiguresOf(theirs).at(name).first == FiguresOf(ours).at(name).first);
      }
    }
  }
}

TEST_CASE("on gperftools' files our figures are those of its pprof", "[pprof][peers]") {
  const std::string release = GENERATE("gperftools-2.10", "conda");
  if (!HasPeer(release)) return;
  // gperftools 2.18 needs frame pointers for whole stacks.
  Demo().Must("g++ -O0 -g demo.cc -o framed; library() { find $TALLY_PEERS/" + release +
              R"( -name "$1.so" | head -n 1; }
    LD_PRELOAD=$(library libprofiler) CPUPROFILE=theirs.prof CPUPROFILE_FREQUENCY=250 ./framed &&
    LD_PRELOAD=$(library libtcmalloc) HEAPPROFILE=theirs ./framed)");
  CheckAgreement(Demo().Must(kPerl + "framed theirs.prof"), Pprof("--text framed theirs.prof"));
  Demo().Must(
      "$TALLY_PEERS/bin/perl-pprof --raw --no-auto-signal-frm framed theirs.prof >theirs.raw");
  CheckAgreement(Pprof("--text theirs.raw"), Pprof("--text framed theirs.prof"));
  for (const std::string value : {"inuse_space", "inuse_objects", "alloc_space", "alloc_objects"}) {
    const std::string arguments = "--show_bytes --" + value + " framed theirs.0001.heap";
    const std::string theirs = Demo().Must(kPerl + arguments);
    const std::string ours = Pprof("--text " + arguments);
    CHECK(Capture(theirs, "^(Total.*)") == Capture(ours, "^(Total.*)"));
    CheckAgreement(theirs, ours, {"main", "Left", "Right"});
  }
}

TEST_CASE("gperftools' leak checker runs our pprof, which reads its files", "[pprof][peers]") {
  if (!HasPeer("gperftools-2.10")) return;
  const Sandbox sandbox;
  sandbox.Write("leak.cc", R"(#include <gperftools/malloc_extension.h>
    #include <cstdlib>
    #include <fstream>
    void Lose() { for (int i = 0; i < 20000; ++i) { void* volatile block = std::malloc(4000); } }
    int main() {
      Lose();
      std::string growth, sample;
      MallocExtension::instance()->GetHeapGrowthStacks(&growth);
      MallocExtension::instance()->GetHeapSample(&sample);
      std::ofstream("growth") << growth;
      std::ofstream("sample") << sample;
    })");
  const std::string theirs =
      "root=$TALLY_PEERS/gperftools-2.10/usr; export LD_LIBRARY_PATH=$(echo $root/lib/*-gnu); ";
  sandbox.Must(theirs +
               "g++ -g -I$root/include leak.cc -L$LD_LIBRARY_PATH -ltcmalloc -o leak && "
               "TCMALLOC_SAMPLE_PARAMETER=524288 ./leak");
  for (const std::string arguments : {"leak growth", "leak sample"}) {
    CheckAgreement(sandbox.Must(kPerl + arguments), sandbox.Must("pprof " + arguments), {"Lose"});
  }
  const Result check = sandbox.Run(
      theirs +
      "PPROF_PATH=$TALLY_PREFIX/bin/pprof HEAPCHECK=normal HEAP_CHECK_DUMP_DIRECTORY=. ./leak");
  CHECK(Finds(check.err, R"(^\t@ \w+ Lose$)"));
  CheckAgreement(sandbox.Must(kPerl + "--inuse_objects leak *-end.heap"),
                 sandbox.Must("pprof --inuse_objects leak *-end.heap"), {"Lose"});
}

TEST_CASE("profiles of Go programs are read", "[pprof][peers]") {
  if (!HasPeer("bin")) return;
  const Sandbox sandbox;
  sandbox.Write("main.go", R"(package main
    import ("os"; "runtime/pprof"; "time")
    type Wheel struct{ turns int }
    //go:noinline
    func (w *Wheel) Spin() { for start := time.Now(); time.Since(start) < 300*time.Millisecond; { w.turns++ } }
    func main() {
      pprof.StartCPUProfile(os.Stdout)
      new(Wheel).Spin()
      pprof.StopCPUProfile()
    })");
  sandbox.Must(
      "GOCACHE=$TALLY_PEERS/gocache GO111MODULE=off GOPROXY=off CGO_ENABLED=0 /usr/bin/go run "
      "main.go >prof");
  CheckAgreement(sandbox.Must(kGo + "prof"), sandbox.Must("pprof -top prof"),
                 {"main.main", "main.(*Wheel).Spin"});
}

}  // namespace
}  // namespace tally::test
