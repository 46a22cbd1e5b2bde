#include "tools/pprof/read/heap_counts.h"

#include <algorithm>
#include <cmath>

#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/limits.h"

namespace tally::pprof {
namespace {

// A block of S bytes is sampled with probability 1 - exp(-S / rate).
void Unsample(int64_t& objects, int64_t& bytes, int64_t rate) {
  if (rate <= 0 || objects <= 0 || bytes <= 0) return;
  const double scale = -1 / std::expm1(-static_cast<double>(bytes) / objects / rate);
  for (int64_t* value : {&objects, &bytes}) {
    *value = std::llround(std::min<double>(*value * scale, kMaxTotal));
  }
}

}  // namespace

Profile HeapProfile(int64_t rate) {
  Profile profile;
  profile.types = {{"alloc_objects", "count"},
                   {"alloc_space", "bytes"},
                   {"inuse_objects", "count"},
                   {"inuse_space", "bytes"}};
  profile.default_type = 3;
  profile.period_type = {"space", "bytes"};
  profile.period = rate;
  return profile;
}

void KeepOnlyInUse(Profile& profile) {
  for (size_t sample = 0; sample < profile.samples.size(); ++sample) {
    for (const Index type : {0, 1})
      profile.values[2 * sample + type] = profile.Value(sample, 2 + type);
  }
  profile.values.resize(2 * profile.samples.size());
  profile.types.erase(profile.types.begin(), profile.types.begin() + 2);
  profile.default_type = 1;
}

std::optional<HeapCounts> TakeHeapCounts(std::string_view& line) {
  if (!Contains(line, "]")) return {};
  const auto objects = Parse<int64_t>(Trim(TakeUntil(line, ':')));
  const auto bytes = Parse<int64_t>(Trim(TakeUntil(line, '[')));
  const auto all_objects = Parse<int64_t>(Trim(TakeUntil(line, ':')));
  const auto all_bytes = Parse<int64_t>(Trim(TakeUntil(line, ']')));
  if (!objects || !bytes || !all_objects || !all_bytes) return {};
  line = Trim(line);
  return HeapCounts{*all_objects, *all_bytes, *objects, *bytes};
}

HeapCounts Unsampled(HeapCounts counts, int64_t rate) {
  Unsample(counts[0], counts[1], rate);
  Unsample(counts[2], counts[3], rate);
  return counts;
}

void AddCounts(HeapCounts& sum, const HeapCounts& counts) {
  for (size_t i = 0; i < sum.size(); ++i) {
    sum[i] = static_cast<int64_t>(static_cast<uint64_t>(sum[i]) + counts[i]);
  }
}

}  // namespace tally::pprof
