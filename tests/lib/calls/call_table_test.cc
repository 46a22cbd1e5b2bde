#include "lib/calls/call_table.h"

#include <map>

#include "tests/support/catch.h"
#include "tests/support/random.h"

namespace tally::test {
namespace {

TEST_CASE("libraries that take turns at one address keep their own counters", "[calls]") {
  ForGrowingSizes([](Random& random, size_t size) {
    CallTable<ProvingKey, uint64_t> table;
    SignalSafeLock lock;
    const SignalSafeLock::Guard guard(lock);
    std::map<uintptr_t, uint64_t> expected;  // By stable address.
    uintptr_t library = 1;
    for (size_t step = 0; step < 30 * size; ++step) {
      if (random.Below(20) == 0) {
        table.HideUnloadable(guard);
        library = 1 + random.Below(4);
      }
      const uintptr_t site = random.Below(size + 1);
      const ProvingKey key = {site, 2, 3, 4, 5};
      EntryInfo info = {};
      info.is_unloadable = site % 3 != 0;
      info.edge.site = site + (info.is_unloadable ? 1000 * library : 0);
      auto* entry = table.Find(key);
      if (entry == nullptr) entry = table.FindOrAdd(key, info, 0, random.Below(10) == 0, guard);
      ++entry->value;
      ++expected[info.edge.site];
    }
    std::map<uintptr_t, uint64_t> counted;
    size_t entries = 0;
    table.ForEach([&](const auto& entry, const EntryInfo& info) {
      counted[info.edge.site] += entry.value;
      ++entries;
    });
    CHECK(counted == expected);
    CHECK(entries == expected.size());
  });
}

}  // namespace
}  // namespace tally::test
