#include "lib/sampler/wait_account.h"

#include "tests/support/random.h"

namespace tally::test {
namespace {

// A thread goes round: it waits for a core, runs, and may block. As in the kernel, a wait for a
// core counts only once it is over.
TEST_CASE("whenever a thread is looked at, its waits add up to the kernel's", "[wall]") {
  ForGrowingSizes([](Random& random, size_t rounds) {
    ScheduleTimes times;
    WaitAccount account(0, times);
    int64_t now = 0, blocked = 0, given_core = 0, given_blocked = 0;
    const auto take = [&](const WaitAccount::Shares& shares) {
      REQUIRE(std::min({shares.core_wait, shares.earlier, shares.later}) >= 0);
      given_core += shares.core_wait;
      given_blocked += shares.earlier + shares.later;
    };
    const auto pass = [&](int64_t& sum, bool is_blocked) {
      for (uint64_t step = 1 + random.Below(4); step > 0; --step) {
        const auto length = static_cast<int64_t>(1 + random.Below(1000));
        now += length;
        sum += length;
        if (random.Below(2) == 0) take(account.Look(now, times, is_blocked));
      }
    };
    for (size_t round = 0; round < rounds; ++round) {
      int64_t waited = 0;
      pass(waited, false);
      times.core_wait_ns += waited;
      ++times.turns;
      pass(times.cpu_ns, false);
      ++now;  // Blocking takes CPU time too.
      ++times.cpu_ns;
      if (random.Below(2) == 0) pass(blocked, true);
    }
    ++times.turns;
    take(account.Look(now, times, false));
    take(account.Settle());
    CHECK(given_core == times.core_wait_ns);
    CHECK(given_blocked == blocked);
  });
}

}  // namespace
}  // namespace tally::test
