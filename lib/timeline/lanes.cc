#include "lib/timeline/lanes.h"

namespace tally::timeline {
namespace {

uint64_t HashOf(const Thread& thread, pid_t tid) {
  return HashWord(reinterpret_cast<uintptr_t>(&thread) + tid);
}

}  // namespace

const Lanes::Lane* Lanes::Of(const Thread& thread) {
  pid_t tid = std::max(thread.tid(), 0);
  Lane* lane = Find(thread, tid);
  if (lane == nullptr && lanes_.size() >= kMostOwnLanes) lane = Find(thread, tid = 0);
  if (lane == nullptr) {
    lane = region_.New<Lane>(&thread, tid, static_cast<uint32_t>(lanes_.size()), "(later threads)");
    if (!lanes_.Insert(HashOf(thread, tid), lane)) return nullptr;
  }
  return &Renamed(*lane);
}

const Lanes::Lane& Lanes::Renamed(Lane& lane) {
  if (lane.tid != 0 && lane.record->tid() == lane.tid) lane.name = lane.record->name();
  return lane;
}

void Lanes::Clear() {
  lanes_.Clear();
  region_.Clear();
}

Lanes::Lane* Lanes::Find(const Thread& thread, pid_t tid) const {
  return lanes_.Find(HashOf(thread, tid),
                     [&](const Lane& lane) { return lane.record == &thread && lane.tid == tid; });
}

}  // namespace tally::timeline
