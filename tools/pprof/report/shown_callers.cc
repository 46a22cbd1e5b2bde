#include "tools/pprof/report/shown_callers.h"

#include <set>
#include <vector>

namespace tally::pprof {

using Kind = ShownCaller::Kind;

ShownCallers::ShownCallers(const Profile& profile, IsHidden is_hidden)
    : profile_(profile), is_hidden_(std::move(is_hidden)) {}

ShownCallers::Key ShownCallers::KeyAt(const Sample& call, Index depth) const {
  return {LineAt(profile_.Stack(call)[depth]).function, call.from_base};
}

// Nothing if the sample's own frames do not tell.
std::optional<ShownCaller> ShownCallers::Within(const Sample& call) const {
  if (call.kind == SampleKind::kCallFromUnknown) return ShownCaller{Kind::kUnknown};
  if (call.depth == 1) return ShownCaller{Kind::kNobody};
  for (const Index location : profile_.Stack(call).subspan(1)) {
    if (!is_hidden_(location)) return ShownCaller{Kind::kOne, location};
  }
  return std::nullopt;
}

// Returns whether `into` became less certain, which it can do only twice.
bool ShownCallers::Join(ShownCaller& into, const ShownCaller& other) const {
  if (into.kind == Kind::kUnknown || (into.kind == Kind::kNobody && other.kind == Kind::kNobody)) {
    return false;
  }
  if (into.kind != other.kind ||
      LineAt(into.location).function != LineAt(other.location).function) {
    into = {Kind::kUnknown};
    return true;
  }
  const Line &line = LineAt(into.location), &other_line = LineAt(other.location);
  const bool is_same =
      other.has_line && line.line == other_line.line && line.file == other_line.file;
  return !is_same && std::exchange(into.has_line, false);
}

void ShownCallers::Trace() {
  std::map<Key, std::vector<Key>> heirs;  // The callees that get their answer from a function.
  std::vector<Key> changed;
  const auto learn = [&](Key callee, ShownCaller caller) {
    const auto [entry, is_new] = of_function_.try_emplace(callee, caller);
    if (is_new || Join(entry->second, caller)) changed.push_back(callee);
  };
  const Index calls = *profile_.CallsType();
  for (size_t i = 0; i < profile_.samples.size(); ++i) {
    const Sample& call = profile_.samples[i];
    if (call.kind == SampleKind::kStack || profile_.Value(i, calls) == 0) continue;
    if (const auto caller = Within(call)) {
      learn(KeyAt(call, 0), *caller);
    } else {
      heirs[KeyAt(call, call.depth - 1)].push_back(KeyAt(call, 0));
    }
  }
  // A function that was entered before the profile began has calls from it, but none to it.
  std::set<Key> is_heir;
  for (const auto& [caller, callees] : heirs) is_heir.insert(callees.begin(), callees.end());
  for (const auto& [caller, callees] : heirs) {
    if (!is_heir.contains(caller) && !of_function_.contains(caller)) learn(caller, {});
  }
  while (!changed.empty()) {
    const Key caller = changed.back();
    changed.pop_back();
    for (const Key& callee : heirs[caller]) learn(callee, of_function_.at(caller));
  }
}

ShownCaller ShownCallers::Of(const Sample& call) {
  if (const auto caller = Within(call)) return *caller;
  if (!std::exchange(is_traced_, true)) Trace();
  const auto known = of_function_.find(KeyAt(call, call.depth - 1));
  return known != of_function_.end() ? known->second : ShownCaller();
}

}  // namespace tally::pprof
