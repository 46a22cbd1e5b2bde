// The two stores that keep a timeline bounded.
#include <algorithm>
#include <map>
#include <vector>

#include "lib/timeline/longest.h"
#include "lib/timeline/sample_log.h"
#include "tests/support/random.h"

namespace tally::test {
namespace {

using timeline::SampleLog;

constexpr int64_t kMillisecond = 1'000'000;

struct Interval {
  int64_t began;
  int64_t ended;
  bool operator==(const Interval&) const = default;
};

TEST_CASE("just the events that reach the threshold are kept, in order", "[timeline]") {
  ForGrowingSizes([](Random& random, size_t size) {
    timeline::Longest<Interval, 16> longest;
    std::vector<Interval> all;
    const uint64_t lengths = 1 + random.Below(200);
    for (int64_t start = 0; start < static_cast<int64_t>(5 * size); ++start) {
      longest.Add(
          all.emplace_back(Interval{start, start + static_cast<int64_t>(random.Below(lengths))}));
    }
    const auto reaching = [&](int64_t threshold) {
      std::vector<Interval> kept = all;
      std::erase_if(kept, [&](Interval each) { return each.ended - each.began < threshold; });
      return kept;
    };
    CHECK(std::ranges::equal(longest.events(), reaching(longest.threshold())));
    CHECK(reaching(longest.threshold() - 1).size() >= std::min<size_t>(all.size(), 8));
    longest.Clear();
  });
}

TEST_CASE("thinned samples keep each state's time, and each stack's share", "[timeline]") {
  constexpr int64_t kSamples = 10 * SampleLog::kCapacity;
  constexpr uint32_t kLanes = 3;
  const uintptr_t stacks[] = {1, 2};
  Random random(1);
  SampleLog log;
  std::map<std::pair<uint32_t, ThreadState>, uint64_t> given, kept;
  bool took_all = true;
  for (int64_t turn = 0; turn < kSamples; ++turn) {
    // The second stack has a quarter of the first half, and none of the second.
    const bool is_second = turn < kSamples / 2 && random.Below(4) == 0;
    const auto state = random.Below(2) == 0 ? ThreadState::kSleep : ThreadState::kLock;
    const TimeSample sample = {{&stacks[is_second], 1}, "", 0, 1 + random.Below(1000), state};
    const uint32_t lane = random.Below(kLanes);
    took_all &= log.Add(lane, sample, turn * kMillisecond, (turn + 1) * kMillisecond);
    given[{lane, state}] += sample.wall_ns;
  }
  CHECK(took_all);
  CHECK(log.grain() < 1024 * kMillisecond);
  double all = 0, second = 0;
  int64_t last_of_second = 0;
  for (const SampleLog::Entry& entry : log.entries()) {
    kept[{entry.lane, entry.place->state}] += entry.wall_ns;
    all += entry.wall_ns;
    if (entry.place->stack[0] != stacks[1]) continue;
    second += entry.wall_ns;
    last_of_second = std::max(last_of_second, entry.began);
  }
  CHECK(kept == given);
  CHECK(second / all == Approx(0.125).margin(0.01));
  CHECK(last_of_second < kSamples / 2 * kMillisecond);
  log.Clear();
}

TEST_CASE("deep stacks that all differ are bounded too, and a long wait stays", "[timeline]") {
  SampleLog log;
  std::vector<uintptr_t> stack(1000);
  const int64_t wait_ns = 10'000 * kMillisecond;
  bool took_all = log.Add(0, {stack, "", 0, wait_ns, ThreadState::kLock}, 0, wait_ns);
  for (int64_t turn = 1; turn < 5000; ++turn) {
    stack[0] = turn;
    const int64_t now = wait_ns + turn * kMillisecond;
    took_all &=
        log.Add(0, {stack, "", 0, kMillisecond, ThreadState::kLock}, now - kMillisecond, now);
  }
  CHECK(took_all);
  CHECK(log.entries().size() * stack.size() <= SampleLog::kMostFramesInAll);
  CHECK((log.entries()[0].ended == wait_ns && log.entries()[0].place->stack[0] == 0));
  log.Clear();
}

TEST_CASE("more lanes than there is room for are refused, not kept", "[timeline]") {
  SampleLog log;
  const uintptr_t frame = 1;
  size_t taken = 0;
  for (uint32_t lane = 0; lane < 2 * SampleLog::kCapacity; ++lane) {
    taken += log.Add(lane, {{&frame, 1}, "", 1, 0}, lane, lane + 1);
  }
  CHECK(taken == SampleLog::kCapacity);
  log.Clear();
}

}  // namespace
}  // namespace tally::test
