// An unanchored regular expression in RE2's syntax, which is Perl's without look-around.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace tally::pprof {

class Pattern {
 public:
  // An empty expression is not set, and matches nothing. `purpose` begins the error message.
  Pattern(const std::string& expression, std::string_view purpose);

  explicit operator bool() const { return compiled_ != nullptr; }
  bool Finds(std::string_view text) const;
  bool MatchesWhole(std::string_view text) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace tally::pprof
