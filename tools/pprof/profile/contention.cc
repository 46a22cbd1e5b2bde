#include "tools/pprof/profile/contention.h"

#include <algorithm>
#include <cstdlib>

namespace tally::pprof {

void ChooseContentionValue(Profile& profile, ContentionValue choice) {
  const auto waits = profile.FindType("contentions"), delay = profile.FindType("delay");
  if (choice == ContentionValue::kDefault || !waits || !delay) return;
  profile.default_type = choice == ContentionValue::kContentions ? *waits : *delay;
  if (choice != ContentionValue::kMeanDelay) return;
  for (size_t sample = 0; sample < profile.samples.size(); ++sample) {
    int64_t& value = profile.values[sample * profile.types.size() + *delay];
    value /= std::max<int64_t>(1, std::abs(profile.Value(sample, *waits)));
  }
  profile.types[*delay].name = "mean_delay";
}

}  // namespace tally::pprof
