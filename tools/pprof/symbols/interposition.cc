#include "tools/pprof/symbols/interposition.h"

#include <map>
#include <set>

#include "tools/pprof/symbols/debug_info.h"

namespace tally::pprof {
namespace {

// For the location that the hooks were given, the one that was meant in each mapping.
using Namesakes = std::map<Index, std::map<Index, Index>>;

// The site of a call is in the code that ran.
Namesakes CorrectCallees(Profile& profile, Symbolizer& symbolizer) {
  const MappingIndex mappings(profile.mappings);
  Namesakes namesakes;
  for (const CallSite& call : profile.call_sites) {
    Index& callee = profile.stacks[profile.samples[call.sample].first];
    const Index mapping = call.site != 0 ? mappings.Find(call.site) : kNone;
    if (mapping == kNone || mapping == profile.locations[callee].mapping) continue;
    const Index given = profile.locations[callee].lines.back().function;
    const Index ran = symbolizer.Find(mapping, call.site, Detail::kInlined).lines.front().function;
    if (ran == given || profile.functions[ran].name != profile.functions[given].name) continue;
    const auto [meant, is_new] = namesakes[callee].try_emplace(mapping, profile.locations.size());
    if (is_new) {
      const Function& function = profile.functions[ran];
      profile.AddLocation({mapping, call.site, true, {{ran, function.file, function.line}}});
    }
    callee = meant->second;
  }
  return namesakes;
}

}  // namespace

// Callers and paths have no site. If two namesakes ran, the one beside the callee is taken.
void UndoInterposition(Profile& profile, Symbolizer& symbolizer) {
  const Namesakes namesakes = CorrectCallees(profile, symbolizer);
  if (namesakes.empty()) return;
  std::set<Index> called;
  for (const Sample& sample : profile.samples) {
    if (sample.kind == SampleKind::kCall) called.insert(profile.stacks[sample.first]);
  }
  for (const Sample& sample : profile.samples) {
    if (sample.kind == SampleKind::kStack) continue;
    for (size_t at = 0; at < sample.depth; ++at) {
      Index& location = profile.stacks[sample.first + at];
      const auto known = namesakes.find(location);
      if (known == namesakes.end()) continue;
      const auto& meant = known->second;
      if (meant.size() == 1 && !called.contains(location)) {
        location = meant.begin()->second;
      } else if (at > 0) {
        const auto beside = meant.find(profile.locations[*(&location - 1)].mapping);
        if (beside != meant.end()) location = beside->second;
      }
    }
  }
}

}  // namespace tally::pprof
