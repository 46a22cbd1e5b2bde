#include "lib/timeline/sample_log.h"

#include <algorithm>
#include <tuple>

namespace tally::timeline {
namespace {

using Entry = SampleLog::Entry;

constexpr int64_t kFinestGrain = 1'000'000;

// With CPUPROFILE_REALTIME there are no states, but samples of CPU time and others of wall time.
auto GroupOf(const Entry& entry) {
  return std::tuple(entry.lane, entry.place->state, entry.periods != 0);
}

uint64_t WeightOf(const Entry& entry) { return entry.periods != 0 ? entry.periods : entry.wall_ns; }

void Join(Entry& sum, const Entry& entry) {
  sum.began = std::min(sum.began, entry.began);
  sum.ended = entry.ended;
  sum.periods += entry.periods;
  sum.wall_ns += entry.wall_ns;
  const uint64_t draw = HashWord(HashWord(entry.ended) + WeightOf(sum));
  if (draw % WeightOf(sum) < WeightOf(entry)) sum.place = entry.place;
}

}  // namespace

bool SampleLog::Add(uint32_t lane, const TimeSample& sample, int64_t began, int64_t ended) {
  if (sample.periods == 0 && sample.wall_ns == 0) return true;
  if (entries_ == nullptr) {
    entries_ = static_cast<Entry*>(region_.Allocate(kCapacity * sizeof(Entry)));
  }
  if (IsFullerThan(90) && !is_pinned_ && ended >= no_thinning_until_) Thin(ended);
  if (entries_ == nullptr || IsFullerThan(100)) return false;
  const TimeSample* place = places_.Add(sample);
  if (place == nullptr) return false;
  entries_[size_++] = {place, lane, began, ended, sample.periods, sample.wall_ns};
  return true;
}

void SampleLog::Clear() {
  region_.Clear();
  places_.Clear();
  *this = {};
}

bool SampleLog::IsFullerThan(size_t percent) const {
  return size_ >= kCapacity * percent / 100 || places_.frames() >= kMostFramesInAll * percent / 100;
}

void SampleLog::Thin(int64_t now) {
  std::sort(entries_, entries_ + size_, [](const Entry& a, const Entry& b) {
    return std::pair(GroupOf(a), a.ended) < std::pair(GroupOf(b), b.ended);
  });
  for (grain_ = std::max(grain_, kFinestGrain);; grain_ *= 2) {
    JoinWithinGrain();
    const bool is_coarsest = grain_ > now;
    if (size_ >= kCapacity / 2 && !is_coarsest) continue;
    DropUnusedPlaces();
    if (!IsFullerThan(50) || is_coarsest) break;
  }
  if (IsFullerThan(75)) no_thinning_until_ = 2 * now;
}

void SampleLog::JoinWithinGrain() {
  const auto is_short = [&](const Entry& entry) { return entry.ended - entry.began < grain_; };
  size_t kept = 0;
  Entry* sum = nullptr;
  for (const Entry& entry : entries()) {
    if (sum != nullptr && is_short(entry) && GroupOf(*sum) == GroupOf(entry) &&
        sum->ended / grain_ == entry.ended / grain_) {
      Join(*sum, entry);
      continue;
    }
    Entry& own = entries_[kept++] = entry;
    sum = is_short(own) ? &own : nullptr;
  }
  size_ = kept;
}

// Without the memory for a second table, all stay.
void SampleLog::DropUnusedPlaces() {
  SampleTable used;
  const auto add = [&](const Entry& entry) { return used.Add(*entry.place) != nullptr; };
  if (std::all_of(entries_, entries_ + size_, add)) {
    for (Entry& entry : std::span(entries_, size_)) entry.place = used.Add(*entry.place);
    std::swap(used, places_);
  }
  used.Clear();
}

}  // namespace tally::timeline
