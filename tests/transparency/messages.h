#pragma once

#include <sstream>
#include <string>

namespace tally::test {

// Standard error, less what the libraries and the launcher print when all is well.
inline std::string WithoutRoutineLines(const std::string& errors) {
  std::string kept;
  std::istringstream lines(errors.substr(0, errors.find("\ntallyprof: CPU time")));
  for (std::string line; std::getline(lines, line);) {
    bool is_routine = false;
    for (const char* start : {"PROFILE: ", "Starting tracking the heap", "Dumping heap profile"}) {
      is_routine |= line.starts_with(start);
    }
    if (!is_routine) kept += line + '\n';
  }
  return kept;
}

}  // namespace tally::test
