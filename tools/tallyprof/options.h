// The launcher's command line.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tally::launcher {

enum class Mode { kDefault, kCpu, kWall, kContention, kHeap, kLeaks };

inline constexpr const char* kTokenVariable = "TALLYPROF_TOKEN";

struct Listen {
  std::string host;
  uint16_t port = 0;  // 0 for any free one.
  std::string token;  // Empty only if the host is loopback.
};

struct Options {
  Mode mode = Mode::kDefault;
  bool timeline = false;
  std::string output;  // Empty if no profile is to be written, or the process is to name it.
  std::optional<Listen> listen;
  std::vector<std::string> command;  // Empty only if there is a process to attach to.
  std::optional<pid_t> process;
  std::optional<double> seconds;
};

// Exits after --help or --version.
Options ParseCommandLine(int count, char** arguments);

}  // namespace tally::launcher
