// --own: tells the user's code from that of system headers and libraries.
#pragma once

#include <string>
#include <vector>

#include "tools/pprof/profile/profile.h"
#include "tools/pprof/report/options.h"

namespace tally::pprof {

class OwnCode {
 public:
  OwnCode(const Profile& profile, const ReportOptions& options);
  bool Has(const Location& location, const Line& line) const;

 private:
  enum class Owner { kSystem, kPresumedUser, kNamedByUser };

  const Profile& profile_;
  std::vector<Owner> of_file_;
  std::vector<Owner> of_mapping_;
  std::vector<bool> has_sources_;  // By mapping.
  std::vector<bool> is_counted_;   // By function.
};

}  // namespace tally::pprof
