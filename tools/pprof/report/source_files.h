// The source files that listings quote.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tools/pprof/profile/profile.h"
#include "tools/pprof/report/options.h"

namespace tally::pprof {

// Reads each file once. Follows --source_path and --trim_path.
class SourceFiles {
 public:
  // With a profile, debuginfod is asked for those of its files that are not found.
  explicit SourceFiles(const ReportOptions& options, const Profile* profile = nullptr);
  // Without line ends. Empty if the file is not found, or is not a regular file of at most 64 MiB.
  const std::vector<std::string>& Lines(const std::string& path);
  // Empty if there is no such line. The first is 1.
  std::string_view Line(const std::string& path, int number);

 private:
  const Profile* const profile_;
  const std::vector<std::string> folders_;
  const std::vector<std::string> trimmed_;
  std::map<std::string, std::vector<std::string>> files_;
};

// As Printable, but tabs stay.
std::string SourceText(std::string_view line);

}  // namespace tally::pprof
