// The heap's size over time, in a fixed amount of memory. The caller provides the locking.
//
// Time is cut into slots, and each has at most one snapshot: the heap as the slot left it. When
// there are too many, slots double in length.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "lib/base/relaxed.h"
#include "lib/heap/stack_table.h"

namespace tally::heap {

struct Share {
  StackId stack = 0;
  int64_t bytes = 0;
};

// It holds from its time until the next one's.
struct Snapshot {
  int64_t time = 0;  // In nanoseconds from the start.
  int64_t bytes = 0;
  int64_t highest = 0;                 // Since the one before.
  std::array<Share, 24> largest = {};  // In order, and then empty ones.

  // Counts all of one stack's bytes.
  void Add(Share share) {
    bytes += share.bytes;
    if (share.bytes <= largest.back().bytes) return;
    const auto place =
        std::ranges::upper_bound(largest, share.bytes, std::greater(), &Share::bytes);
    std::copy_backward(place, largest.end() - 1, largest.end());
    *place = share;
  }
};

class History {
 public:
  static constexpr size_t kCapacity = 256;

  void Clear() {
    count_ = 0;
    doublings_ = 0;
  }

  // Needs no lock.
  bool ShareSlot(int64_t one, int64_t other) const {
    return (one ^ other) >> (kFirstSlotShift + doublings_) == 0;
  }

  // Times must not fall.
  void Add(const Snapshot& snapshot) {
    while (count_ == kCapacity) {
      doublings_ += 1;
      const size_t old_count = std::exchange(count_, 0);
      for (size_t index = 0; index < old_count; ++index) Append(snapshots_[index]);
    }
    Append(snapshot);
  }

  std::span<const Snapshot> snapshots() const { return {snapshots_, count_}; }

 private:
  static constexpr int kFirstSlotShift = 19;  // Half a millisecond.

  void Append(const Snapshot& snapshot) {
    const bool replaces = count_ != 0 && ShareSlot(snapshots_[count_ - 1].time, snapshot.time);
    Snapshot& place = snapshots_[count_ - replaces];
    const int64_t highest = std::max(snapshot.highest, replaces ? place.highest : 0);
    place = snapshot;
    place.highest = highest;
    count_ += !replaces;
  }

  size_t count_ = 0;
  Relaxed<int> doublings_;
  Snapshot snapshots_[kCapacity];
};

}  // namespace tally::heap
