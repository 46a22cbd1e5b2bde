// Finds the files that a profile's mappings name, and checks that they are the same builds.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

class Module;

struct SearchPaths {
  std::vector<std::string> library_prefixes;  // --lib_prefix
  std::vector<std::string> extra_libraries;   // --add_lib

  // Where a mapping's file is, by its name and build id.
  std::map<std::pair<std::string, std::string>, std::string> known_files{};
};

// Each file is opened once, for any number of profiles.
class Binaries {
 public:
  explicit Binaries(SearchPaths paths);
  ~Binaries();

  // Null unless `path` is an ELF file.
  Module* Open(const std::string& path);

  // As Open, but fails with the reason.
  Module& OpenProgram(const std::string& path);

  struct Search {
    Module* module = nullptr;
    std::string problem;      // Why there is none.
    bool is_missing = false;  // Rather than unfit.
    bool is_fetched = false;  // Its path is not for the user: one in debuginfod's cache, say.
  };
  Search Find(const Mapping& mapping);

 private:
  std::vector<std::string> Candidates(const Mapping& mapping) const;

  const SearchPaths paths_;
  const std::vector<std::string> binary_folders_;  // $PPROF_BINARY_PATH
  std::map<std::string, std::unique_ptr<Module>> modules_;
  std::map<std::string, std::string> fetched_;  // Paths by build id.
};

// Where the module's file has a run-time address. Without a mapping, the two are the same.
std::optional<uint64_t> LinkAddress(const Module& module, const Mapping* mapping, uint64_t address);

// Why `module` is not what `mapping` was made from; empty if it may be.
std::string Mismatch(const Module& module, const Mapping& mapping);

}  // namespace tally::pprof
