// Runs commands as a user would, against the installed product.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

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
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  const std::filesystem::path& path() const { return path_; }
  void Write(const std::string& name, std::string_view content) const;
  std::string Read(const std::string& name) const;
  bool Has(const std::string& name) const;

  // Runs a bash command in the folder.
  Result Run(const std::string& command, int seconds_allowed = 300) const;

  // As Run, but fails the test unless the status is 0. Returns standard output.
  std::string Must(const std::string& command) const;

 private:
  std::filesystem::path path_;
};

}  // namespace tally::test
