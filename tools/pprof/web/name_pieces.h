// Signatures repeat the same template arguments, which would be most of a C++ program's page.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tally::pprof {

class NamePieces {
 public:
  // Replaces each long <...> by the number of its piece, between tabs. `name` has no tab.
  std::string Pack(std::string_view name);

  // They are packed too, and refer only to earlier ones.
  const std::vector<std::string>& pieces() const { return pieces_; }

 private:
  std::unordered_map<std::string, size_t> numbers_;
  std::vector<std::string> pieces_;
};

}  // namespace tally::pprof
