// The launcher's command line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tally::launcher {

enum class Mode { kDefault, kCpu, kWall, kHeap, kLeaks };

inline constexpr const char* kTokenVariable = "TALLYPROF_TOKEN";

struct Listen {
  std::string host;
  uint16_t port = 0;  // 0 for any free one.
  std::string token;  // Empty only if the host is loopback.
};

struct Options {
  Mode mode = Mode::kDefault;
  std::string output;  // Empty if no profile is to be written.
  std::optional<Listen> listen;
  std::vector<std::string> command;  // Not empty.
};

// Exits after --help or --version.
Options ParseCommandLine(int count, char** arguments);

}  // namespace tally::launcher
