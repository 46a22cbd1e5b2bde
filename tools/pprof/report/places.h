// Short descriptions of stacks and locks, for reports that give each one line.
#pragma once

#include <string>

#include "tools/pprof/report/own_code.h"
#include "tools/pprof/report/view.h"

namespace tally::pprof {

// As `Lookup (shop.cc:27) < main`. It begins at the first function of the user's own, since
// std::lock_guard tells nothing.
std::string PlaceOf(const View& view, const OwnCode& own, std::span<const Index> frames,
                    size_t most_frames);

struct LockIdentity {
  LockIdentity() = default;
  LockIdentity(const Profile& profile, Index label_set);

  std::string Name() const;

  std::string variable;
  int64_t address = 0;
};

}  // namespace tally::pprof
