#pragma once

#include "lib/recording/sample_table.h"

namespace tally::timeline {

// Samples with their times, in bounded memory. When it is full, a lane's samples of one state that
// end within the same `grain()` become one. That has all their time, and the stack of one of them,
// drawn by weight. The grain doubles until half the room is free. Async-signal-safe; the caller
// provides the locking.
class SampleLog {
 public:
  static constexpr size_t kCapacity = 1 << 15;
  static constexpr size_t kMostFramesInAll = 1 << 20;

  struct Entry {
    const TimeSample* place;  // Only its stack, thread name and state count.
    uint32_t lane;
    int64_t began;  // Its time lies somewhere between these two, which are not negative.
    int64_t ended;
    uint64_t periods;
    uint64_t wall_ns;
  };

  // False if there is no memory, or so many lanes that no grain makes room.
  bool Add(uint32_t lane, const TimeSample& sample, int64_t began, int64_t ended);

  std::span<const Entry> entries() const { return {entries_, size_}; }
  int64_t grain() const { return grain_; }

  // While it is pinned, every place stays valid.
  void set_pinned(bool is_pinned) { is_pinned_ = is_pinned; }

  void Clear();

 private:
  bool IsFullerThan(size_t percent) const;
  void Thin(int64_t now);
  void JoinWithinGrain();
  void DropUnusedPlaces();

  Region region_;
  Entry* entries_ = nullptr;
  size_t size_ = 0;
  SampleTable places_;
  int64_t grain_ = 0;
  int64_t no_thinning_until_ = 0;
  bool is_pinned_ = false;
};

}  // namespace tally::timeline
