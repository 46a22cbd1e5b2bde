// The rest of the product, found from where this program is, so that an installation can be moved.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tally::launcher {

// Fails if that library is not installed.
std::filesystem::path FindLibrary(std::string_view soname);
bool HasLibrary(std::string_view soname);

std::filesystem::path PprofPath();

struct PprofOutput {
  std::string report;
  std::string warnings;
};

// Fails with pprof's message if that fails. Thread-safe.
PprofOutput RunPprof(std::vector<std::string> arguments, std::string_view input = {});

}  // namespace tally::launcher
