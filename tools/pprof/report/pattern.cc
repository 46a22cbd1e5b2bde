#include "tools/pprof/report/pattern.h"

#include <re2/re2.h>

#include "tools/pprof/base/error.h"

namespace tally::pprof {

Pattern::Pattern(const std::string& expression, std::string_view purpose) {
  if (expression.empty()) return;
  compiled_ = std::make_shared<RE2>(expression, RE2::Quiet);
  if (!compiled_->ok()) Fail("{}: bad regular expression: {}", purpose, compiled_->error());
}

bool Pattern::Finds(std::string_view text) const {
  return compiled_ && RE2::PartialMatch({text.data(), text.size()}, *compiled_);
}

bool Pattern::MatchesWhole(std::string_view text) const {
  return compiled_ && RE2::FullMatch({text.data(), text.size()}, *compiled_);
}

}  // namespace tally::pprof
