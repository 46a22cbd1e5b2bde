#include "lib/heap/history.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "tests/support/catch.h"

namespace tally::heap {
namespace {

TEST_CASE("a snapshot keeps the largest shares, in order", "[heap]") {
  std::mt19937 random(GENERATE(1, 2, 3));
  Snapshot snapshot;
  std::vector<int64_t> sizes;
  for (StackId stack = 0; stack < 500; ++stack) {
    snapshot.Add({stack, sizes.emplace_back(random() % 1000)});
  }
  CHECK(snapshot.bytes == std::accumulate(sizes.begin(), sizes.end(), int64_t{0}));
  for (const Share& share : snapshot.largest) CHECK(share.bytes == sizes[share.stack]);
  std::ranges::sort(sizes, std::greater());
  sizes.resize(snapshot.largest.size());
  CHECK(std::ranges::equal(snapshot.largest, sizes, {}, &Share::bytes));
}

TEST_CASE("a history of any length stays bounded, even, and true to its highs", "[heap]") {
  std::mt19937_64 random(GENERATE(1, 2, 3));
  const auto history = std::make_unique<History>();
  std::vector<Snapshot> all;
  for (int64_t time = 0; all.size() < 5000; time += static_cast<int64_t>(random() % 100'000'000)) {
    const auto bytes = static_cast<int64_t>(random() % 1'000'000);
    history->Add(all.emplace_back(Snapshot{time, bytes, bytes}));
  }
  const std::span kept = history->snapshots();
  CHECK(kept.size() <= History::kCapacity);
  CHECK(kept.size() >= History::kCapacity / 2);
  auto next = all.begin();
  int64_t previous_time = 0;
  for (const Snapshot& snapshot : kept) {
    int64_t highest = 0;
    for (; next != all.end() && next->time <= snapshot.time; ++next) {
      highest = std::max(highest, next->bytes);
    }
    CHECK(snapshot.bytes == next[-1].bytes);
    CHECK(snapshot.highest == highest);
    CHECK(snapshot.time - std::exchange(previous_time, snapshot.time) < all.back().time / 100);
  }
  CHECK(next == all.end());
}

}  // namespace
}  // namespace tally::heap
