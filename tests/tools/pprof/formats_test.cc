// Other tools' files, and files that are cut off.
#include <cmath>

#include "lib/format/proto_text.h"
#include "tests/support/random.h"
#include "tests/support/report.h"
#include "tests/tools/pprof/fixtures.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/base/gzip.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/read/read.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/symbols/symbolizer.h"

namespace tally::pprof {
namespace {

using test::Contains;
using test::Random;
using test::Report;
using test::Sandbox;

Profile Load(std::string_view bytes) {
  Profile profile = ReadProfile(bytes, "input");
  Binaries binaries({});
  Symbolize(profile, binaries, {.program = "", .use_files = false});
  return profile;
}

std::string Collapsed(std::string_view bytes, const std::string& value = "") {
  ReportOptions options;
  options.sample_index = value;
  return CollapsedReport(View(Load(bytes), options, ValueUse::kSamples));
}

std::string Corpus(const std::string& name) {
  return ReadFile(test::SourceRoot() / "tests/tools/pprof/fuzz/corpus" / name);
}

std::string AsSavedOnWindows(std::string_view text) {
  std::string saved(kByteOrderMark);
  for (const char c : text) saved += c == '\n' ? " \r\n" : std::string(1, c);
  return saved;
}

// The lengths below `end` to which the file can be cut without an error.
std::vector<size_t> AcceptedCuts(std::string_view bytes, size_t end) {
  CHECK_NOTHROW(ReadProfile(bytes, "input"));
  std::vector<size_t> accepted;
  for (size_t length = 0; length < end; ++length) {
    try {
      ReadProfile(bytes.substr(0, length), "input");
      accepted.push_back(length);
    } catch (const Error& error) {
      if (length > 32) REQUIRE_THAT(error.what(), Contains("cut off"));
    }
  }
  return accepted;
}

// Random return addresses as a row has them, and as --collapsed prints them.
std::pair<std::string, std::string> RandomStack(Random& random) {
  std::string row, printed;
  for (size_t depth = 1 + random.Below(4); depth > 0; --depth) {
    const uint64_t address = 0x1000 + random.Below(4);
    row += fmt::format(" {:#x}", address + 1);
    printed.insert(0, fmt::format("0x{:016x}{}", address, printed.empty() ? "" : ";"));
  }
  return {row, printed};
}

std::string Lines(const std::map<std::string, int64_t>& counts) {
  std::string text;
  for (const auto& [stack, count] : counts) {
    if (count != 0) text += fmt::format("{} {}\n", stack, count);
  }
  return text;
}

TEST_CASE("formats: a jemalloc dump gives the bytes that its samples stand for", "[formats]") {
  const Sandbox sandbox;
  sandbox.Write("dump.heap",
                "heap_v2/524288\n  t*: 2: 209715200 [0: 0]\n  t0: 2: 209715200 [0: 0]\n"
                "@ 0x401100 0x401200\n  t*: 2: 209715200 [0: 0]\n  t0: 2: 209715200 [0: 0]\n\n"
                "MAPPED_LIBRARIES:\n");
  CHECK_THAT(sandbox.Must("pprof --text dump.heap"), test::StartsWith("Total: 200.0 MB\n"));
  CHECK_THAT(test::Refusal(sandbox, "pprof --alloc_space dump.heap"),
             Contains("it has inuse_objects, inuse_space"));

  test::ForGrowingSizes([](Random& random, size_t size) {
    const int64_t rate = int64_t{1} << random.Below(20);
    std::string dump = fmt::format("heap_v2/{}\n  t*: 0: 0 [0: 0]\n", rate);
    std::map<std::string, int64_t> expected;
    for (size_t i = 0; i < size / 4; ++i) {
      const auto [row, printed] = RandomStack(random);
      std::string threads;
      int64_t objects = 0, bytes = 0;
      for (int thread = random.Below(4); thread >= 0; --thread) {
        const int64_t count = 1 + random.Below(9), sum = count * (8 << random.Below(18));
        threads += fmt::format("  t{}: {}: {} [0: 0]\n", thread, count, sum);
        objects += count;
        bytes += sum;
      }
      dump += fmt::format("@{}\n  t*: {}: {} [0: 0]\n{}", row, objects, bytes, threads);
      expected[printed] += std::llround(bytes / -std::expm1(-1.0 * bytes / objects / rate));
    }
    dump += "\nMAPPED_LIBRARIES:\n";
    REQUIRE(Collapsed(dump) == Lines(expected));
    REQUIRE(Collapsed(AsSavedOnWindows(dump)) == Lines(expected));
  });
}

TEST_CASE("formats: a real jemalloc's memory is charged to callers and threads", "[formats]") {
  const Sandbox sandbox;
  sandbox.Must("gcc -g -pthread " + test::kPrograms + "/allocates.c -o app");
  sandbox.Run(
      "MALLOC_CONF=prof:true,prof_final:true,prof_accum:true,lg_prof_sample:0,"
      "prof_sys_thread_name:true LD_PRELOAD=libjemalloc.so.2 ./app && mv jeprof.*.heap dump");
  if (!sandbox.Has("dump")) return [] { WARN("skipped: there is no jemalloc that can profile"); }();
  const Report in_use(sandbox, "app dump");
  CHECK(in_use.Flat("Big") == 40 << 16);
  CHECK(in_use.Cum("Worker") == 20 << 16);
  // jemalloc rounds what it writes. Before 5.3 it does not allow for the scaling by 1 / (1 - e^-8).
  const int64_t tiny = in_use.Flat("Tiny");
  CHECK((std::abs(tiny - 20000 * 8) <= 8 || tiny == 160'054));
  CHECK(in_use.Cum("Churn") == 0);
  CHECK(Report(sandbox, "--alloc_objects app dump").Flat("Churn") == 500);
  CHECK(Report(sandbox, "--tagfocus='^(worker|t1)$' app dump").Flat("Big") == 20 << 16);

  // A copy of /proc/PID/maps says that it is whole only by reaching every address.
  const std::string dump = sandbox.Read("dump");
  const size_t maps = dump.find("MAPPED_LIBRARIES:\n") + 18;
  const size_t libc = std::min(dump.find("/libc.so.6", maps), dump.find("/libc-2.", maps));
  CHECK(AcceptedCuts(dump, std::min(libc, dump.size())).back() == maps);
}

TEST_CASE("formats: a sampled jemalloc dump has the figures that jeprof gives", "[formats]") {
  if (!test::HasPeer("conda/bin/jeprof")) return;
  const Sandbox sandbox;
  sandbox.Must("gcc -g -pthread " + test::kPrograms + R"(/allocates.c -o app &&
    MALLOC_CONF=prof:true,prof_final:true,lg_prof_sample:12 LD_PRELOAD=libjemalloc.so.2 ./app)");
  test::Figures theirs = test::FiguresOf(
      sandbox.Must("perl $TALLY_PEERS/conda/bin/jeprof --text --show_bytes app jeprof.*.heap"));
  const Report ours(sandbox, "app jeprof.*.heap");
  for (const char* name : {"Tiny", "Big", "Worker", "main"}) {
    CHECK(std::abs(ours.Cum(name) - std::stoll(theirs[name].second)) <= 2);  // It truncates.
  }
}

TEST_CASE("formats: contention text gives the waits and their time", "[formats]") {
  const Profile profile = Load(Corpus("contention"));
  CHECK(profile.TypeNames() == "contentions, delay");
  CHECK(profile.Program() == "/bin/app");
  CHECK(profile.duration_nanos == 60'000'000'000);
  CHECK(profile.lost.at("samples of contention") == 7);
  CHECK(Collapsed("--- contention\n28 1 @ 0x11\n") == "0x0000000000000010 10\n");
  CHECK(Collapsed("--- contention\n28 @ 0x11\n", "contentions") == "0x0000000000000010 1\n");
  CHECK_THROWS_WITH(Load("--- contention\n28 1 0x11\n"), Contains("line 2 is not a row"));
  CHECK_THROWS_WITH(Load("--- contention\ncycles/second = fast\n"), Contains("not a number"));

  test::ForGrowingSizes([](Random& random, size_t size) {
    const int64_t period = 1 + random.Below(100), gigahertz = 1 + random.Below(4);
    std::string text = fmt::format("--- contention\ncycles/second={}000000000\n", gigahertz);
    text += fmt::format("sampling period = {}\n", period);
    std::map<std::string, int64_t> waits, delays;
    for (size_t i = 0; i < size / 4; ++i) {
      const auto [row, printed] = RandomStack(random);
      const int64_t count = 1 + random.Below(1000), nanoseconds = random.Below(uint64_t{1} << 40);
      text += fmt::format("{:10} {:8} @{}\n", nanoseconds * gigahertz, count, row);
      waits[printed] += count * period;
      delays[printed] += nanoseconds * period;
    }
    REQUIRE(Collapsed(text, "contentions") == Lines(waits));
    REQUIRE(Collapsed(AsSavedOnWindows(text)) == Lines(delays));
  });
}

TEST_CASE("formats: gperftools' options choose the value of contention", "[formats]") {
  const Sandbox sandbox;
  sandbox.Write("waits", Corpus("contention"));
  sandbox.Must("pprof --symbolize=none --raw waits >raw");
  for (const std::string name : {"waits", "raw"}) {
    const std::string file = " --symbolize=none " + name;
    CHECK(Report(sandbox, file).total == 350'000'000'000);
    CHECK(Report(sandbox, "--total_delay" + file).total == 350'000'000'000);
    CHECK(Report(sandbox, "--contentions" + file).total == 6000);
    CHECK(Report(sandbox, "--mean_delay" + file).total == 200'000'000 + 12'500'000 + 100'000'000);
  }
  const std::string raw = sandbox.Read("raw");
  CHECK(AcceptedCuts(raw, raw.size() - 1).empty());
}

TEST_CASE("formats: collapsed stacks come back as they were", "[formats]") {
  const std::vector<std::string> names = {"main",
                                          "ns::f<int, char>(int const&)",
                                          "A::operator()(int) const",
                                          "Heap",
                                          "python3.11",
                                          "run (app.py:12)",
                                          "java.lang.Thread.run",
                                          "a@b",
                                          "größe",
                                          "libc.so.6+0x27249",
                                          "read_[k]",
                                          "[unknown]",
                                          "f.cold",
                                          "A::~A() [deleting]",
                                          "#define",
                                          "2nd"};
  test::ForGrowingSizes([&](Random& random, size_t size) {
    std::map<std::string, int64_t> counts{{"main", 1}};
    for (size_t i = 0; i < size / 4; ++i) {
      std::string stack = names[random.Below(names.size())];
      for (size_t depth = random.Below(6); depth > 0; --depth) {
        stack += ";" + names[random.Below(names.size())] + (random.Below(3) == 0 ? "[inline]" : "");
      }
      counts[i == 7 ? "[no frames]" : stack] = random.Below(uint64_t{2} << random.Below(56)) - 2;
    }
    const std::string text = Lines(counts);
    REQUIRE(Collapsed(text) == text);
    REQUIRE(Collapsed(AsSavedOnWindows("\n" + text + "\n")) == text);
    REQUIRE(Collapsed(Gzip(Trim(text))) == text);
    REQUIRE(Collapsed(ProtoReport(View(Load(text), {}, ValueUse::kAll))) == text);
  });
  const std::string ours = test::Pprof("--collapsed plain.prof | tee plain.folded");
  CHECK(test::Pprof("--collapsed plain.folded") == ours);
}

TEST_CASE("formats: other tools' collapsed stacks are read", "[formats]") {
  CHECK(Collapsed(Corpus("collapsed")) ==
        "[no frames] 1\nmain;ns::f<int>(char)[inline];g() 9\n"
        "python3.11;run (app.py:12);copy[inline];read_[k] 3\n");
  CHECK(Collapsed("a;b\t2\n;a; b; 3.0\n 4\n") == "[no frames] 4\na;b 5\n");
  CHECK(Collapsed("a 0.25\n", "thousandths") == "a 250\n");
  CHECK(Collapsed("thread 1 5\nthread 1;f 2\n") == "thread 1 5\nthread 1;f 2\n");
  CHECK(Collapsed("a;b 10 14\na 3 1\n") == "a -2\na;b 4\n");
  CHECK(Load("f<0000000000001000> 1\nf<0000000000002000> 1\n").functions.size() == 2);
  CHECK(Load("a;f[inline] 1\nf<0000000000002000> 1\n").functions.size() == 2);
  CHECK_THROWS_WITH(Load("a 1\nb\nc 1\n"), Contains("line 2"));
  CHECK_THROWS_WITH(Load("a 1\nb;c"), Contains("cut off"));
  CHECK_THAT(Load("a 1\nb;c 1").comments.at(0), Contains("may be cut off"));
  CHECK_THROWS_WITH(Load(std::string("\xff\xfe"
                                     "a\0 \0",
                                     6)),
                    Contains("UTF-16"));
}

TEST_CASE("formats: every cut of a file of ours is an error", "[formats]") {
  test::Pprof("--raw plain.prof >cpu.raw");
  test::Pprof("--raw plain.heap >heap.raw");
  test::Pprof("--proto counted.prof >whole.gz");
  const Sandbox& demo = test::Demo();
  const std::string name = GENERATE("counted.prof", "cpu.raw", "heap.raw", "whole.gz");
  CAPTURE(name);
  const std::string bytes = demo.Read(name);
  CHECK(AcceptedCuts(bytes, bytes.size() - (name == "heap.raw" ? 1 : 0)).empty());
  if (IsGzip(bytes)) CHECK(AcceptedCuts(Gunzip(bytes), Gunzip(bytes).size()).empty());
}

// gperftools' formats need no mappings, so a file that ends just before them is a whole one.
TEST_CASE("formats: a file in gperftools' formats may only end before its mappings", "[formats]") {
  const std::string cpu = test::Demo().Read("plain.prof");
  CHECK(AcceptedCuts(cpu, cpu.size()) == std::vector{cpu.find("# begin\n")});
  const std::string heap = test::Demo().Read("plain.heap");
  const size_t title = heap.find("MAPPED_LIBRARIES:\n");
  CHECK(AcceptedCuts(heap, heap.size() - 1) == std::vector{title - 1, title, title + 18});
}

TEST_CASE("formats: other tools' files are refused wherever a cut shows", "[formats]") {
  const std::string dump = Corpus("jemalloc");
  const Profile whole = ReadProfile(dump, "input");
  for (const size_t length : AcceptedCuts(dump, dump.size())) {
    CAPTURE(length);
    const Profile part = ReadProfile(dump.substr(0, length), "input");
    CHECK(part.Total(part.default_type) == whole.Total(whole.default_type));
  }
  // It has no totals, so a cut between two lines does not show.
  const std::string contention = Corpus("contention");
  for (const size_t length : AcceptedCuts(contention, contention.size())) {
    CHECK(contention[contention.find_last_not_of(' ', length - 1)] == '\n');
  }
}

TEST_CASE("formats: any bytes in a name survive as UTF-8 in profile.proto", "[formats]") {
  const auto escaped = [](std::string_view text) {
    std::string result;
    proto::Escape(text, [&](std::string_view piece) { result += piece; });
    return result;
  };
  CHECK(escaped("größe 線 \U0001f600 \U0010ffff") == "größe 線 \U0001f600 \U0010ffff");
  CHECK(escaped("gr\xc3") == "gr\uefc3");
  CHECK(escaped("\xc0\x80") == "\uefc0\uef80");
  CHECK(escaped("\xe0\x9f\xbf") == "\uefe0\uef9f\uefbf");
  CHECK(escaped("\xed\xa0\x80") == "\uefed\uefa0\uef80");
  CHECK(escaped("\xf4\x90\x80\x80") == "\ueff4\uef90\uef80\uef80");
  test::ForGrowingSizes([](Random& random, size_t size) {
    std::string name = "f";
    while (name.size() < size)
      name +=
          "\xee\xbe\xbf\x80\xc3\xf0\xff"
          "a"[random.Below(8)];
    const std::string line = name + " 1\n";
    REQUIRE(Collapsed(ProtoReport(View(Load(line), {}, ValueUse::kAll))) == line);
  });
}

}  // namespace
}  // namespace tally::pprof
