#include "lib/sampler/tick_account.h"

#include <random>

#include "tests/support/catch.h"

namespace tally::test {
namespace {

// In microseconds, which the account cannot tell from nanoseconds.
constexpr int64_t kTick = 4000;

TEST_CASE("a thread that every tick sees is charged all its time", "[sampler]") {
  const int64_t period = GENERATE(500, 4000, 10'000);
  TickAccount account(kTick, period, 0);
  uint64_t periods = 0;
  for (int tick = 0; tick < 100; ++tick) periods += account.Divide(kTick + 100, kTick).periods;
  CHECK(periods == static_cast<uint64_t>(100 * (kTick + 100) / period));
}

TEST_CASE("a long system call is charged to the sample at its end", "[sampler]") {
  CHECK(TickAccount(kTick, kTick, 0).Divide(50 * kTick + 2000, 50 * kTick).periods == 50);
}

TEST_CASE("time between ticks is not charged to the code that runs next", "[sampler]") {
  const int64_t unseen = GENERATE(2, 3, 20) * kTick;
  TickAccount account(kTick, kTick, 0);
  for (int round = 0; round < 10; ++round) {
    for (const int64_t used : {kTick, kTick + unseen, kTick}) {
      const auto shares = account.Divide(used, kTick);
      CHECK(shares.periods == 1);
      CHECK(shares.shared_periods == 0);
    }
  }
}

TEST_CASE("code that keeps missing ticks shares the time between its samples", "[sampler]") {
  TickAccount account(kTick, kTick, kTick / 2);
  account.Divide(kTick / 2, kTick);
  const auto shares = account.Divide(21 * kTick, kTick);
  CHECK(shares.periods == 1);
  CHECK(shares.shared_periods == 20);
}

TEST_CASE("code that sleeps through ticks is not taken for the busy code around it", "[sampler]") {
  TickAccount account(kTick, kTick, kTick / 2);
  account.Divide(kTick / 2, kTick, false);
  CHECK(account.Divide(21 * kTick, kTick, true).shared_periods == 0);
  CHECK(account.Divide(21 * kTick, kTick, true).shared_periods == 20);
}

TEST_CASE("no time is shared across a sample that has no stack", "[sampler]") {
  TickAccount account(kTick, 10'000, 0);
  CHECK(account.Divide(3 * kTick, 3 * kTick, false).periods == 1);
  const auto without_stack = account.Divide(30'000, kTick, true);
  CHECK(without_stack.periods + without_stack.shared_periods == 0);
  CHECK(account.Divide(70'000, kTick, true).shared_periods == 0);
  CHECK(account.Divide(74'000, kTick, true).shared_periods == 7);
}

TEST_CASE("a thread that runs in bursts at random keeps nearly all its time", "[sampler]") {
  TickAccount account(kTick, kTick, 0);
  std::mt19937 random(1);
  std::exponential_distribution<double> until_tick(1.0 / kTick);
  int64_t used = 0, charged = 0;
  for (int sample = 0; sample < 10'000; ++sample) {
    const auto stretch = static_cast<int64_t>(until_tick(random));
    used += stretch;
    charged += static_cast<int64_t>(account.Divide(stretch, kTick).periods) * kTick;
  }
  CHECK(charged <= used);
  CHECK(charged > 0.9 * used);
}

}  // namespace
}  // namespace tally::test
