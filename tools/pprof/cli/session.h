// What one run of pprof works on: its options, the binaries, and the profile.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/pprof/cli/options.h"
#include "tools/pprof/report/view.h"
#include "tools/pprof/symbols/binaries.h"

namespace tally::pprof {

class Session {
 public:
  explicit Session(Options options);

  Options options;  // The prompt changes them between commands.
  Binaries binaries;

  // The sum of the profiles less the bases, symbolized. The first call reads them.
  const Profile& profile();
  View MakeView(ValueUse use) { return {profile(), options.report, use}; }

  // To the file of --output, else to standard output.
  void Write(std::string_view report) const;
  // The same, but a terminal gets the name of a new file, profile001.EXTENSION, instead.
  void WriteBinary(std::string_view report, std::string_view extension) const;

 private:
  Profile Load(const std::string& source, const std::string& program, bool is_base);
  // Only after all files are read, so that a failure is the only line on standard error.
  void Announce() const;
  void WarnOfDroppedTypes() const;

  std::optional<Profile> profile_;
  std::vector<std::pair<std::string, std::vector<ValueType>>> types_by_source_;
};

}  // namespace tally::pprof
