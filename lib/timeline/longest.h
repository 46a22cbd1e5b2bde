#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "lib/base/region.h"

namespace tally::timeline {

// Of any number of events, all that last at least `threshold()`, in the order in which they came.
// When it is full, the threshold rises so that the shorter half goes. An event has the fields
// `began` and `ended`. Async-signal-safe; the caller provides the locking.
template <typename Event, size_t kCapacity>
class Longest {
 public:
  // False if there is no memory.
  bool Add(const Event& event) {
    if (room_ == nullptr) room_ = static_cast<Room*>(region_.Allocate(sizeof(Room)));
    if (room_ == nullptr) return false;
    if (size_ == kCapacity) DropShorterHalf();
    if (LengthOf(event) >= threshold_) room_->events[size_++] = event;
    return true;
  }

  int64_t threshold() const { return threshold_; }
  std::span<const Event> events() const {
    return {room_ != nullptr ? room_->events : nullptr, size_};
  }

  void Clear() {
    region_.Clear();
    *this = {};
  }

 private:
  struct Room {
    Event events[kCapacity];
    int64_t lengths[kCapacity];
  };

  static int64_t LengthOf(const Event& event) { return event.ended - event.began; }

  void DropShorterHalf() {
    auto& [events, lengths] = *room_;
    std::transform(events, events + size_, lengths, LengthOf);
    std::nth_element(lengths, lengths + size_ / 2, lengths + size_);
    threshold_ = lengths[size_ / 2] + 1;
    const auto is_short = [&](const Event& event) { return LengthOf(event) < threshold_; };
    size_ = std::remove_if(events, events + size_, is_short) - events;
  }

  Region region_;
  Room* room_ = nullptr;
  size_t size_ = 0;
  int64_t threshold_ = 0;
};

}  // namespace tally::timeline
