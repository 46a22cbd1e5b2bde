// The rest of the product, found from where this program is, so that an installation can be moved.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tools/tallyprof/descriptor.h"

namespace tally::launcher {

// Fails if that library is not installed.
std::filesystem::path FindLibrary(std::string_view soname);
bool HasLibrary(std::string_view soname);

std::filesystem::path PprofPath();

// A file in memory that other processes of this user can open by its path.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content = {});
  std::string path() const;

 private:
  Descriptor descriptor_;
};

struct PprofOutput {
  std::string report;
  std::string warnings;
};

// Fails with pprof's message if that fails. Thread-safe.
PprofOutput RunPprof(std::vector<std::string> arguments, std::string_view input = {});

}  // namespace tally::launcher
