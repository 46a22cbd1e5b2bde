// Names that tell overloads and template instances apart.
#include "tools/pprof/profile/instances.h"

#include <set>

#include "tests/support/catch.h"
#include "tests/support/random.h"
#include "tests/tools/pprof/fixtures.h"

namespace tally::pprof {
namespace {

using Names = std::vector<std::string>;

Names Apart(const Names& full_names) {
  return NamesByDifference(std::vector<std::string_view>(full_names.begin(), full_names.end()));
}

// Makes a signature too long to be shown whole.
const std::string kLong(50, 'L');

TEST_CASE("short signatures are shown whole", "[pprof][names]") {
  CHECK(Apart({"f(int)", "f(std::vector<int> const&)", "f(int)"}) ==
        Names{"f(int)", "f(vector<> const&)", "f(int)"});
  CHECK(Apart({"max<long>(long, long)", "max<a::B>(a::B, a::B)"}) ==
        Names{"max<long>(long, long)", "max<B>(B, B)"});
  CHECK(Apart({"A::~A()", "A::~A() [deleting]"}) == Names{"A::~A()", "A::~A() [deleting]"});
}

TEST_CASE("long signatures show only what differs", "[pprof][names]") {
  const auto tree = [](const std::string& value) {
    return "std::Tree<" + kLong + ", std::pair<int const, " + value +
           ">, std::less<void> >::find(" + kLong + ")";
  };
  CHECK(Apart({tree("long"), tree("ns::Row<int>")}) ==
        Names{"std::Tree<..., pair<..., long>, ...>::find",
              "std::Tree<..., pair<..., Row<>>, ...>::find"});
  CHECK(Apart({tree("a::Row"), tree("b::Row")})[1] ==
        "std::Tree<..., pair<..., b::Row>, ...>::find");
  CHECK(Apart({tree("(ns::Color)3"), tree("char const (&) [5]")}) ==
        Names{"std::Tree<..., pair<..., (Color)3>, ...>::find",
              "std::Tree<..., pair<..., char const (&) [5]>, ...>::find"});
  CHECK(Apart({tree("int"), tree("int") + " const"}) ==
        Names{"std::Tree<>::find(...)", "std::Tree<>::find(...) const"});
  CHECK(Apart({"A<int>::operator<(" + kLong + ")", "A<int>::operator<(" + kLong + ", char)"}) ==
        Names{"A<>::operator<(...)", "A<>::operator<(..., char)"});
  CHECK(Apart({"Run<f(int)::{lambda()#1}>(" + kLong + ")",
               "Run<f(int)::{lambda()#2}>(" + kLong + ")"})[1] == "Run<f(...)::{lambda()#2}>");
}

TEST_CASE("different signatures always get different names", "[pprof][names]") {
  const Names parts = {
      "<", ">", "(", ")", ", ", "a::", "b::", "T", "U", " const", "operator<", "é"};
  test::ForGrowingSizes([&](test::Random& random, size_t size) {
    std::set<std::string> distinct;
    for (size_t i = 0; i < 2 * size; ++i) {
      std::string name = "f<";
      for (size_t left = random.Below(7); left > 0; --left)
        name += parts[random.Below(parts.size())];
      distinct.insert(name.append(">(").append(kLong).append(")"));
    }
    const Names names = Apart({distinct.begin(), distinct.end()});
    CHECK(std::set(names.begin(), names.end()).size() == distinct.size());
  });
}

TEST_CASE("a shortened name keeps its method", "[pprof][names]") {
  const std::string name = "outer::inner::Table<" + kLong + ">::operator()(" + kLong + ") const";
  CHECK(Abbreviate(name, 200) == name);
  CHECK(Abbreviate(name, 100) == "outer::inner::Table<>::operator()(" + kLong + ") const");
  CHECK(Abbreviate(name, 50) == "outer::inner::Table<>::operator()(...) const");
  CHECK(Abbreviate(name, 30) == "...::operator()(...) const");
  CHECK(Abbreviate("a::größeres", 8) == "grö...");
}

TEST_CASE("only the six columns tell instances apart by address", "[pprof][names]") {
  const test::Sandbox sandbox;
  sandbox.Write("main.cc", R"(#include <cstdlib>
    template <typename...> struct AnArgumentThatIsTheSameInAllInstances {};
    template <typename...> struct Row {};
    template <typename, typename> void* Make() { return malloc(1 << 20); }
    using Same = AnArgumentThatIsTheSameInAllInstances<>;
    int main() { Make<Same, Row<Same, Row<Row<int>>>>(); Make<Same, Row<Same, Row<Row<char>>>>(); })");
  sandbox.Must("g++ -g main.cc -ltcmalloc && HEAPPROFILE=hp ./a.out");
  for (const std::string output : {"--top", "--dot", "--tree"}) {
    CHECK_THAT(sandbox.Must("pprof " + output + " a.out hp.0001.heap"),
               test::Contains("Make<..., Row<..., Row<Row<char>>>>"));
  }
  CHECK(test::Finds(sandbox.Must("pprof --text a.out hp.0001.heap"), " Make@[0-9a-f]+$"));
}

}  // namespace
}  // namespace tally::pprof
