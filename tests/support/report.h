// What `pprof --json` says about a profile.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/sandbox.h"

namespace tally::test {

struct Report {
  struct Function {
    std::string name;
    std::string full_name;
    int64_t flat;
    int64_t cum;
    std::optional<int64_t> calls;
  };
  struct Edge {
    std::string caller;  // Empty if unknown.
    std::string callee;
    int64_t cum;
    std::optional<int64_t> calls;
  };

  // Runs `pprof --json ARGUMENTS`, which must succeed.
  Report(const Sandbox& sandbox, const std::string& arguments);

  // Sums over the rows with that name; 0 if there is none.
  int64_t Calls(const std::string& name) const;
  int64_t Calls(const std::string& caller, const std::string& callee) const;
  int64_t Flat(const std::string& name) const;
  int64_t Cum(const std::string& name) const;
  double Seconds(const std::string& name) const { return static_cast<double>(Cum(name)) / 1e9; }

  int64_t total;
  std::optional<int64_t> total_calls;
  std::map<std::string, int64_t> lost;
  std::vector<Function> functions;
  std::vector<Edge> edges;
};

}  // namespace tally::test
