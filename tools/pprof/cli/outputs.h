// Everything that pprof can produce. Each output is an option, and a command at the prompt.
#pragma once

#include <span>
#include <string_view>

namespace tally::pprof {

class Session;

// Where an option's spelling comes from, oldest first.
enum class Origin { kGperftools, kOther, kSecondRelease };

// When an output shows lines, which take the longest to find.
enum class ShowsLines { kNever, kWithCalls, kAlways };

struct Output {
  std::string_view name;
  std::string_view argument;  // Its name in the help; empty if it takes none.
  Origin origin;
  ShowsLines shows_lines;
  std::string_view help;
  int (*run)(Session&);  // Returns the exit status.
};

// Produces what the options ask for, and returns the exit status.
int Run(Session& session);

std::span<const Output> Outputs();
const Output* FindOutput(std::string_view name);

}  // namespace tally::pprof
