// Runs commands as a user would, against the installed product.
#pragma once

#include <filesystem>
#include <string>

#include "tests/support/folder.h"

namespace tally::test {

struct Result {
  int status;  // As the shell reports it: 128 + N after signal N, 124 after the time limit.
  std::string out;
  std::string err;
};

// The staged installation and the root of the source tree.
std::filesystem::path Prefix();
std::filesystem::path SourceRoot();

// A temporary folder in which pprof, the headers and the libraries are found without flags.
// Commands can also use $TALLY_PREFIX and $TALLY_SOURCE.
class Sandbox : public Folder {
 public:
  // Runs a bash command in the folder.
  Result Run(const std::string& command, int seconds_allowed = 300) const;

  // As Run, but fails the test unless the status is 0. Returns standard output.
  std::string Must(const std::string& command) const;
};

}  // namespace tally::test
