// What a plugin writes into a table is what the library reads.
#include "tools/plugins/common/table.h"

#include <random>

#include "lib/calls/unit_table.h"
#include "tests/support/catch.h"
#include "tools/plugins/common/marks.h"

namespace tally::test {
namespace {

using plugins::Table;

std::optional<plugin::UnitTable> Read(const std::string& packed) {
  static SignalSafeLock lock;
  return plugin::ReadUnitTable({reinterpret_cast<const uint8_t*>(packed.data()), packed.size()},
                               SignalSafeLock::Guard(lock));
}

std::string TextOf(const Place& start) {
  return plugins::FunctionMark{start.symbol, {start.file, start.line}}.Text();
}

struct RandomTable {
  using Calls = std::map<std::pair<std::string, std::string>, uint64_t>;

  explicit RandomTable(unsigned seed) : random(seed) {
    for (size_t count = random() % 200; count > 0; --count) {
      Table::Terms terms;
      Calls calls;
      for (size_t left = 1 + random() % 6; left > 0; --left) {
        const std::string caller = Function(), callee = Function(), file = Word();
        const std::string call = plugins::CallMark{caller, {file, Line()}}.Text();
        terms[table.AddEdge(call, callee)] = calls[{call, callee}] = 1 + random() % 300;
      }
      counters[table.AddCounter(terms)] = calls;
    }
  }

  unsigned Line() { return random() % 3 == 0 ? 0 : random() % 100000; }
  std::string Word() {
    std::string word;
    for (size_t left = random() % 8; left > 0; --left) {
      word.append(1 + random() % 20, "_Z1 /\xc3\xa9\n"[random() % 8]);
    }
    return word;
  }
  std::string Function() {
    const std::string symbol = Word(), file = Word();
    return plugins::FunctionMark{symbol, {file, Line()}}.Text();
  }

  std::mt19937 random;
  Table table;
  std::map<uint32_t, Calls> counters;
};

TEST_CASE("a table is read as it was written", "[plugins]") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    const RandomTable written(seed);
    const auto read = Read(written.table.Packed());
    REQUIRE(read);
    std::map<uint32_t, RandomTable::Calls> counters;
    for (const auto& terms : read->counters) {
      RandomTable::Calls& calls = counters[counters.size()];
      for (const auto& [edge, times] : terms) {
        const Place& site = edge->site->place;
        calls[{plugins::CallMark{TextOf(*site.start), {site.file, site.line}}.Text(),
               TextOf(*edge->callee)}] = times;
      }
    }
    CHECK(counters == written.counters);
  }
}

TEST_CASE("a table that is cut off is refused", "[plugins]") {
  const std::string packed = RandomTable(1).table.Packed();
  for (size_t size = 0; size < packed.size(); size += 1 + size / 8) {
    CAPTURE(size);
    CHECK(!Read(packed.substr(0, size)));
  }
}

}  // namespace
}  // namespace tally::test
