// Sums and differences of symbolized profiles. Functions are matched by name, never by address.
#pragma once

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

enum class MergeMode {
  kAdd,
  kSubtract,  // --base
  kCompare,   // --diff_base: subtracts, and marks the samples as the base's.
};

// The comment of a result in which the lines of some functions could not be matched.
constexpr std::string_view kByFunctionNote =
    "The profiles are of different builds, whose lines may have moved. Rebuilt functions are "
    "matched as wholes, each on its first line.";

// Keeps the value types that both profiles have, and fails if there is none.
void Merge(Profile& into, const Profile& other, MergeMode mode);

// Scales each type of `profile` so that its total equals that of `base`. Exact ones stay.
void Normalize(Profile& profile, const Profile& base);

}  // namespace tally::pprof
