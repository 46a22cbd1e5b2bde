// Runs other programs, always by argument vector and never through a shell. Thread-safe.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tally::pprof {

// For exec: pointers into `words`, and a null.
std::vector<char*> ArgumentVector(const std::vector<std::string>& words);

struct ProgramOutput {
  int wait_status;
  std::string out;
  std::string err;
};

// Waits for the program to end. Fails if it cannot be started; if it is missing, the message names
// `package`.
ProgramOutput RunProgram(const std::vector<std::string>& words, std::string_view package,
                         std::string_view input = {});

// The same, but returns standard output alone, and fails if the program does.
std::string Capture(const std::vector<std::string>& words, std::string_view package,
                    std::string_view input = {});

// Starts a program and leaves it running. False if it is missing.
bool Launch(const std::vector<std::string>& words);

}  // namespace tally::pprof
