// Finds whom to charge for a call that a hidden function made.
//
// Calls are recorded by edge, so that is certain only if all calls of that function lead back to
// one function that is shown, or if debug data has named more of this call's callers.
#pragma once

#include <functional>
#include <map>
#include <utility>

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

struct ShownCaller {
  enum class Kind { kNobody, kOne, kUnknown };
  Kind kind = Kind::kUnknown;
  Index location = kNone;
  bool has_line = true;  // False if the calls lead back to several lines of it.
};

class ShownCallers {
 public:
  using IsHidden = std::function<bool(Index location)>;
  ShownCallers(const Profile& profile, IsHidden is_hidden);

  ShownCaller Of(const Sample& call);

 private:
  using Key = std::pair<Index, bool>;  // A function, and whether in the base.

  const Line& LineAt(Index location) const { return profile_.locations[location].lines.back(); }
  Key KeyAt(const Sample& call, Index depth) const;
  std::optional<ShownCaller> Within(const Sample& call) const;
  bool Join(ShownCaller& into, const ShownCaller& other) const;
  void Trace();

  const Profile& profile_;
  const IsHidden is_hidden_;
  bool is_traced_ = false;
  std::map<Key, ShownCaller> of_function_;
};

}  // namespace tally::pprof
