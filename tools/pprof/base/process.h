// Runs other programs, always by argument vector and never through a shell. Thread-safe.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tally::pprof {

// For exec: pointers into `words`, and a null.
std::vector<char*> ArgumentVector(const std::vector<std::string>& words);

// Waits for the program to end, and returns its standard output. Fails if the program does; if it
// is missing, the message names `package`.
std::string Capture(const std::vector<std::string>& words, std::string_view package,
                    std::string_view input = {});

// Starts a program and leaves it running. False if it is missing.
bool Launch(const std::vector<std::string>& words);

}  // namespace tally::pprof
