// The readers and names, without a process.
#include <cmath>
#include <set>

#include "tests/support/random.h"
#include "tests/tools/pprof/fixtures.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/files.h"
#include "tools/pprof/profile/merge.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/read/read.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/symbols/symbolizer.h"

namespace tally::pprof {
namespace {

using test::Contains;
using test::Finds;
using Stacks = std::vector<std::pair<uint16_t, std::vector<uint8_t>>>;

Profile Load(std::string_view bytes) {
  Profile profile = ReadProfile(bytes, "input");
  Binaries binaries({});
  Symbolize(profile, binaries, {.program = "", .use_files = false});
  return profile;
}

std::string Text(const Profile& profile, const ReportOptions& options = {}) {
  return TextReport(View(profile, options, ValueUse::kSamples));
}

// Each byte of a stack stands for an address. No stack begins with one address twice.
std::string CpuFile(const Stacks& stacks) {
  std::vector<uint64_t> words = {0, 3, 0, 10000, 0};
  for (const auto& [count, stack] : stacks) {
    words.insert(words.end(), {count, stack.size() + 1, 0x10});
    for (const uint8_t address : stack) words.push_back(0x1001 + address);
  }
  words.insert(words.end(), {0, 1, 0});
  return test::Words(words);
}

template <typename Property>
void Holds(const Property& property) {
  test::ForGrowingSizes([&](test::Random& random, size_t size) {
    Stacks stacks(size);
    for (auto& [count, stack] : stacks) {
      count = random.Below(2 << random.Below(16));
      stack.resize(random.Below(size));
      for (uint8_t& address : stack) address = random.Below(256);
    }
    property(stacks);
  });
}

TEST_CASE("a function's cumulative value is that of the stacks that it is in", "[pprof][model]") {
  Holds([](const Stacks& stacks) {
    std::map<uint8_t, int64_t> expected;
    for (const auto& [count, stack] : stacks) {
      for (const uint8_t address : std::set(stack.begin(), stack.end())) expected[address] += count;
    }
    test::Figures figures = test::FiguresOf(Text(Load(CpuFile(stacks))));
    for (const auto& [address, cum] : expected) {
      REQUIRE(figures[FunctionAt(0x1000 + address).name].second ==
              (cum == 0 ? "" : std::to_string(cum)));
    }
  });
}

TEST_CASE("profiles survive --proto and --raw, and cancel against themselves", "[pprof][model]") {
  Holds([](const Stacks& stacks) {
    Profile profile = Load(CpuFile(stacks));
    const View view(profile, {}, ValueUse::kAll);
    const Profile copy = Load(ProtoReport(view));
    REQUIRE(Text(copy) == Text(profile));
    REQUIRE(Text(Load(RawReport(view))) == Text(profile));
    Merge(profile, copy, MergeMode::kCompare);
    REQUIRE(Text(profile).empty());
  });
}

TEST_CASE("a binary profile that is cut off anywhere is refused", "[pprof][model]") {
  Holds([](const Stacks& stacks) {
    const std::string bytes = CpuFile(stacks);
    const size_t kept = test::Random(bytes.size()).Below(bytes.size());
    REQUIRE_THROWS_AS(Load(bytes.substr(0, kept)), Error);
  });
}

TEST_CASE("the fuzzer's corpus, also with bytes changed, is read or refused", "[pprof][model]") {
  int accepted = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(test::SourceRoot() / "tests/tools/pprof/fuzz/corpus")) {
    const std::string original = ReadFile(entry.path());
    CAPTURE(entry.path());
    if (!entry.path().filename().string().starts_with("bad-")) CHECK_NOTHROW(Load(original));
    for (size_t at = 0; at < original.size(); ++at) {
      std::string bytes = original;
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << at % 8));
      try {
        const Profile profile = Load(bytes);
        const View view(profile, {}, ValueUse::kSamples);
        accepted +=
            !(TextReport(view) + JsonReport(view) + TreeReport(view) + CallgrindReport(view))
                 .empty();
      } catch (const Error& error) {
        CHECK_THAT(error.what(), !Contains("\n"));
      }
    }
  }
  CHECK(accepted > 500);
}

TEST_CASE("words of either size and byte order are read", "[pprof][model]") {
  const Profile profile =
      Load(ReadFile(test::SourceRoot() / "tests/tools/pprof/fuzz/corpus/cpu-32-bit-big-endian"));
  CHECK(Text(profile) ==
        "       5 100.0% 100.0%        5 100.0% 0x0000000000400010\n"
        "       0   0.0% 100.0%        5 100.0% 0x0000000000400020\n");
}

TEST_CASE("sampled heaps are scaled up, and growth stacks are not", "[pprof][model]") {
  const auto bytes_of = [](const std::string& kind) {
    const Profile profile =
        Load("heap profile: 2: 2048 [2: 2048] @ " + kind + "\n2: 2048 [2: 2048] @ 0x11\n");
    return profile.Value(0, profile.default_type);
  };
  CHECK(bytes_of("growth") == 2048);
  CHECK(bytes_of("heap_v2/524288") == std::llround(2048 / (1 - std::exp(-1024.0 / 524288))));
  CHECK(bytes_of("heap/1048576") == bytes_of("heap_v2/524288"));
  CHECK(Load("%warn off\nheap profile: 0: 0 [0: 0] @ heap_v2/0\n").comments ==
        std::vector<std::string>{"WARNING: off"});
}

TEST_CASE("allocator frames are hidden in heaps only", "[pprof][model]") {
  const std::string symbols = "--- symbol\n0x10 tc_newarray\n0x20 _Znam\n0x30 tc_newsletter\n---\n";
  CHECK(Text(Load(symbols + "heap profile: 1: 1 [1: 1] @ growth\n1: 1 [1: 1] @ 0x11 0x21 0x31\n"),
             {.show_bytes = true}) == "       1 100.0% 100.0%        1 100.0% tc_newsletter\n");
  CHECK_THAT(Text(Load(symbols + "--- profile\n" + test::Words({0, 3, 0, 1, 0, 1, 2, 0x10, 0x20}))),
             Contains("operator new[]"));
}

TEST_CASE("short names", "[pprof][model]") {
  const auto [symbol, name] = GENERATE(table<std::string, std::string>({
      {"_ZN2ns1fIiEEvc.isra.0.cold", "ns::f"},
      {"helper.constprop.0", "helper"},
      {"_Z4taskv.resume", "task"},
      {"memcpy@@GLIBC_2.14", "memcpy"},
      {"main._omp_fn.0", "main"},
      {"_ZN3num4Grid6smoothEv._omp_fn.12.cold", "num::Grid::smooth"},
      {"_Z1fv.omp_outlined_debug__.3", "f"},
      {"blur.arch_haswell.1", "blur"},
      {"blur.sse4.2.0", "blur"},
      {"_Z1fv.1.if.then", "f"},
      {"net/http.sseHandler", "net/http.sseHandler"},
      {"_ZNK12_GLOBAL__N_11AclEv", "A::operator()"},
      {"_ZlsIiERSoS0_RK1AIT_E", "operator<<"},
      {"_ZNK1AIiEltERKS0_", "A::operator<"},
      {"_ZNK1AptEv", "A::operator->"},
      {"_ZNK1AcvjEv", "A::operator unsigned int"},
      {"_ZdaPv", "operator delete[]"},
      {"_Z4nameB5cxx11v", "name"},
      {"_ZZNK1A1fEvENKUliE_clEi", "A::f::{lambda#1}::operator()"},
      {"_ZThn8_N1A1fEv", "non-virtual thunk to A::f"},
      {"std::vector<int> ns::make<(1)<(2), void (*)(int)>(int) const", "ns::make"},
      {"_Znot_mangled", "_Znot_mangled"},
      {"(anonymous namespace)::A::operator+=(int)", "A::operator+="},
      {"f(int) [clone .cold]", "f"},
      {"A::f() const::{lambda(int)#1}::g[abi:cxx11](char) &&", "A::f::{lambda#1}::g"},
      {"non-virtual thunk to A::f()", "non-virtual thunk to A::f"},
      {"größe::f(int)", "größe::f"},
      {"_Z4spinl@plt", "spin@plt"},
  }));
  CHECK(FunctionNamed(symbol).name == name);
}

TEST_CASE("glibc's internal aliases have their functions' names", "[pprof]") {
  CHECK(FunctionNamed("__GI___clone3").name == "__clone3");
}

TEST_CASE("the types that Clang 18 writes before template arguments are passed over", "[pprof]") {
  CHECK(Demangle("_Z4castImjTnNSt9enable_ifIXntsr3std7is_sameIT_T0_EE5valueEiE4typeELi0EES1_S2_") ==
        "cast<unsigned long, unsigned int, 0>(unsigned int)");
  CHECK(Demangle("_Z1fITnDaLi3EcEvT0_") == "f<3, char>(char)");
  CHECK(Demangle("_Z1fITpTnmJLm1ELm2EEEvv") == "f<1ul, 2ul>()");
  CHECK(Demangle("_Z5getTnv") == "getTn()");
  CHECK(Demangle("_Z1fITn") == "_Z1fITn");
}

TEST_CASE("a name that is not C++ stays as it is", "[pprof][model]") {
  const std::string symbol =
      GENERATE("</script>\"; $(id)", "my function (copy)", "-[View draw:](2)", "a::b; c", "a::b<c",
               "<T as core::Drop>::drop", "(x)", "f(x))", "_Z a; b(c)", "a b@plt");
  CHECK(FunctionNamed(symbol).name == symbol);
}

TEST_CASE("names of any length are demangled, but never without bound", "[pprof][model]") {
  CHECK(FunctionNamed("_Z1f3000" + std::string(3000, 'T')).name == "f");
  std::string doubling = "_Z1f1PIiiE";  // Each parameter is a pair of the one before.
  for (const char previous : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXY")) {
    doubling += fmt::format("S_IS{0}_S{0}_E", previous);
  }
  CHECK(Demangle(doubling) == doubling);
  CHECK(Finds(Demangle(doubling.substr(0, 20)),
              R"(^f\(P<int, int>, P<P<int, int>, P<int, int> >\)$)"));
}

}  // namespace
}  // namespace tally::pprof
