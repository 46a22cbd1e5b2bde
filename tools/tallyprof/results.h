// The files that a run leaves, and the report on them.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tools/tallyprof/command.h"
#include "tools/tallyprof/options.h"

namespace tally::launcher {

struct Selection;

class Results {
 public:
  // Before the run. Fails if the profile could not be written.
  explicit Results(const Options& options);

  // Adds those that make the libraries write the files.
  void AddVariables(Variables& variables) const;

  // After the run: prints the top of the report and how to see more, on standard error.
  void Report(int wait_status) const;

  // Instead of a run: writes this CPU profile, and reports on it.
  void Store(std::string_view profile) const;

 private:
  using Times = std::map<std::filesystem::path, std::filesystem::file_time_type>;

  std::vector<std::filesystem::path> UserFolders() const;
  Times ListFiles() const;
  std::vector<std::string> NewFiles(std::string_view ending) const;
  void ReportTime() const;
  void PrintTime(Selection& selection) const;
  void ReportHeap() const;
  void ReportLeaks() const;

  const Mode mode_;
  const bool has_timeline_;
  const std::filesystem::path output_;
  const std::filesystem::path leak_folder_;
  Times before_;
};

}  // namespace tally::launcher
