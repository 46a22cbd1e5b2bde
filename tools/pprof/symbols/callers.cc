#include "tools/pprof/symbols/callers.h"

#include <algorithm>
#include <map>
#include <set>

#include "tools/pprof/base/progress.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/symbols/debug_info.h"
#include "tools/pprof/symbols/interposition.h"

namespace tally::pprof {
namespace {

// Whether the symbols differ only as C1 from C2, or D1 from D2.
bool IsBaseVariant(std::string_view symbol, std::string_view complete) {
  if (symbol.size() != complete.size() || !IsMangled(symbol)) return false;
  const size_t at =
      std::mismatch(symbol.begin(), symbol.end(), complete.begin()).first - symbol.begin();
  return at < symbol.size() && symbol[at] == '2' && complete[at] == '1' &&
         (symbol[at - 1] == 'C' || symbol[at - 1] == 'D');
}

std::string_view SuffixOf(CodePart part) {
  if (part == CodePart::kNone) return " [base]";
  return part == CodePart::kResumption ? " [resumed]" : " [parallel]";
}

// Compilers instrument some parts of one function separately: Clang's complete constructors and
// destructors may call the base variant, GCC enters a coroutine's body at each resumption, and
// Clang an OpenMP region in each thread.
void DropCallsWithinFunctions(Profile& profile, Symbolizer& symbolizer) {
  std::unordered_map<Index, Symbolizer::Result> entries;
  const auto entry = [&](Index index) -> const Symbolizer::Result& {
    const auto [known, is_new] = entries.try_emplace(index);
    const Location& location = profile.locations[index];
    if (is_new)
      known->second = symbolizer.Find(location.mapping, location.address, Detail::kFunction);
    return known->second;
  };
  std::set<Index> parts;  // Their locations.
  for (const auto type : {profile.CallsType(), profile.FindType(kPathCallsType)}) {
    for (size_t i = 0; type && i < profile.samples.size(); ++i) {
      const std::span<const Index> stack = profile.Stack(profile.samples[i]);
      if (profile.Value(i, *type) == 0 || stack.empty()) continue;
      const Symbolizer::Result& callee = entry(stack[0]);
      if (callee.part != CodePart::kNone ||
          (stack.size() > 1 &&
           callee.lines.back().function == entry(stack[1]).lines.back().function &&
           IsBaseVariant(callee.symbol, entry(stack[1]).symbol))) {
        profile.values[i * profile.types.size() + *type] = 0;
        parts.insert(stack[0]);
      }
    }
  }

  // A part's durations are not those of calls of the function, so they get a row of their own.
  const std::optional<Index> timed = profile.FindType(kTimedType);
  std::vector<bool> is_of_timeline(profile.samples.size());
  if (profile.timeline) {
    for (const Event& event : profile.timeline->events) {
      if (event.kind == EventKind::kCall) is_of_timeline[event.sample] = true;
    }
  }
  std::map<Index, Index> rows;  // By function.
  for (size_t i = 0; timed && i < profile.samples.size(); ++i) {
    const Sample& sample = profile.samples[i];
    if ((profile.Value(i, *timed) == 0 && !is_of_timeline[i]) || sample.depth == 0) continue;
    Index& leaf = profile.stacks[sample.first];
    if (!parts.contains(leaf)) continue;
    Location location = profile.locations[leaf];
    Index& function = location.lines.back().function;
    const auto [row, is_new] = rows.try_emplace(function, profile.locations.size());
    if (is_new) {
      const std::string_view suffix = SuffixOf(entry(leaf).part);
      Function part = profile.functions[function];
      part.name += suffix;
      part.full_name += suffix;
      part.system_name.clear();
      function = profile.AddFunction(std::move(part));
      profile.AddLocation(std::move(location));
    }
    leaf = row->second;
  }
}

// Where a caller is just a function's entry, its line is not that of the call.
void ForgetLinesOfEntries(Profile& profile, Index hooks_locations) {
  std::vector<bool> is_callee(profile.locations.size());
  for (const Sample& sample : profile.samples) {
    if (sample.kind != SampleKind::kStack) is_callee[profile.stacks[sample.first]] = true;
  }
  std::unordered_map<Index, Index> copies;
  for (const Sample& sample : profile.samples) {
    if (sample.kind != SampleKind::kCall || sample.depth < 2) continue;
    Index& caller = profile.stacks[sample.first + 1];
    const Location& location = profile.locations[caller];
    const bool is_entry = is_callee[caller] || (caller < hooks_locations && location.address != 0);
    if (!is_entry || location.lines.back().line == 0) continue;
    const auto [copy, is_new] = copies.try_emplace(caller, profile.locations.size());
    if (is_new) profile.locations[profile.AddLocation(location)].lines.back().line = 0;
    caller = copy->second;
  }
}

class CallerNamer {
 public:
  CallerNamer(Profile& profile, Symbolizer* symbolizer)
      : profile_(profile),
        symbolizer_(symbolizer),
        wants_lines_(symbolizer != nullptr && symbolizer->wants_lines()),
        mappings_(profile.mappings),
        is_instrumented_(profile.functions.size()) {
    for (const Sample& sample : profile.samples) {
      if (sample.kind == SampleKind::kStack) continue;
      for (const Index location : profile.Stack(sample))
        is_instrumented_[FunctionAt(location)] = true;
    }
  }

  void Name(const CallSite& call) {
    Sample& sample = profile_.samples[call.sample];
    const Index callee = FunctionAt(profile_.Stack(sample).front());
    if (call.is_certain && (!wants_lines_ || sample.depth != 2)) return;
    const bool is_fast = call.call_site == 0 && call.caller_unreturned == Unreturned::kNever;
    const bool second_frame_is_suspect = call.caller_unreturned == Unreturned::kAbandoned;

    const Symbolizer::Result& site = At(call.site, is_fast ? callee : kNone);
    if (!site.has_debug_data && (is_fast || second_frame_is_suspect)) return SetUnknown(sample);
    const Outcome outcome = site.is_named && site.lines.front().function == callee
                                ? Search(call, site, sample)
                                : Outcome::kMergedCode;
    if (outcome == Outcome::kNamed) return;
    if (second_frame_is_suspect && (outcome != Outcome::kMergedCode || site.is_from_clang)) {
      return SetUnknown(sample);
    }
    // GCC 14 describes an inlined call's hook as its host's own code. With no other frame between,
    // an OpenMP region, which has no hooks, is that caller.
    if (!is_fast && outcome == Outcome::kMergedCode && sample.depth == 1 && site.is_named &&
        !site.is_from_clang && IsInstrumented(site.lines.back()) &&
        RegionOwner(symbolizer_->SymbolAt(mappings_.Find(call.site), call.site))) {
      return SetCallers(sample, call, call.site, {&site.lines.back(), 1});
    }
    if (!is_fast || sample.depth != 1) return;
    if (outcome == Outcome::kMergedCode) has_unplaced_site_.insert(callee);
    SetUnknown(sample);
  }

  // Fast counts name only the caller of an inlined call. If that function may also call the callee
  // out of line, the inlined calls are just a part of the edge, so its count is unknown.
  // So is that of any edge to which a site that debug data does not place may belong.
  void ForgetPartialEdges() {
    if (symbolizer_ == nullptr) return;
    std::set<Index> has_unknown_callers;
    std::set<std::pair<Index, Index>> out_of_line;
    for (const CallSite& call : profile_.call_sites) {
      if (call.call_site != 0) continue;
      const Sample& sample = profile_.samples[call.sample];
      const Index function = FunctionAt(profile_.Stack(sample).front());
      if (sample.kind == SampleKind::kCallFromUnknown) has_unknown_callers.insert(function);
      const auto site =
          symbolizer_->Find(mappings_.Find(call.site), call.site, Detail::kCalls, function);
      for (const Index called : site.called) out_of_line.emplace(function, called);
      if (has_unplaced_site_.contains(function)) out_of_line.emplace(function, kNone);
    }
    for (const CallSite& call : profile_.call_sites) {
      Sample& sample = profile_.samples[call.sample];
      if (call.call_site != 0 || sample.depth != 2) continue;
      const Index callee = FunctionAt(profile_.Stack(sample)[0]);
      const Index caller = FunctionAt(profile_.Stack(sample)[1]);
      const bool may_call =
          out_of_line.contains({caller, callee}) || out_of_line.contains({caller, kNone});
      if (has_unplaced_site_.contains(callee) ||
          (may_call && has_unknown_callers.contains(callee))) {
        SetUnknown(sample);
      }
    }
  }

 private:
  enum class Outcome { kNamed, kNoneFound, kMergedCode };

  Index FunctionAt(Index location) const {
    return profile_.locations[location].lines.back().function;
  }

  const Symbolizer::Result& At(uint64_t address, Index counted = kNone) {
    const auto [entry, is_new] = sites_.try_emplace(address);
    if (is_new && symbolizer_ != nullptr && address != 0) {
      entry->second = symbolizer_->Find(mappings_.Find(address), address, Detail::kLines, counted);
    }
    return entry->second;
  }

  bool IsInstrumented(const Line& line) const {
    return line.function < is_instrumented_.size() && is_instrumented_[line.function];
  }

  // Looks for the first instrumented function outside the callee, from the site outwards.
  Outcome Search(const CallSite& call, const Symbolizer::Result& site, Sample& sample) {
    const auto is_instrumented = [&](const Line& line) { return IsInstrumented(line); };
    for (const uint64_t address : {call.site, call.call_site, call.outer_site}) {
      const Symbolizer::Result& code = At(address);
      const bool is_between = address == call.call_site && call.outer_site != 0;
      if (is_between && std::none_of(code.lines.begin(), code.lines.end(), is_instrumented))
        continue;
      if (!code.has_debug_data && call.caller_unreturned != Unreturned::kNever) break;
      if (call.caller_unreturned == Unreturned::kStillOpen && !code.is_from_clang) break;
      if (code.has_debug_data && code.lines.front().line == 0) return Outcome::kMergedCode;
      for (size_t i = &code == &site ? 1 : 0; i < code.lines.size(); ++i) {
        const Line& line = code.lines[i];
        if (code.has_debug_data && line.line == 0) return Outcome::kMergedCode;
        if (!IsInstrumented(line)) continue;
        if (!call.is_certain || line.function == FunctionAt(profile_.Stack(sample)[1])) {
          SetCallers(sample, call, address, std::span(code.lines).subspan(i));
        }
        return Outcome::kNamed;
      }
    }
    return Outcome::kNoneFound;
  }

  // The first of `lines`, which are at `address`, is the caller. The hooks' further callers let a
  // report charge a hidden function's calls to the right one.
  void SetCallers(Sample& sample, const CallSite& call, uint64_t address,
                  std::span<const Line> lines) {
    const Index callee = profile_.stacks[sample.first];
    sample.first = profile_.stacks.size();
    profile_.stacks.push_back(callee);
    const bool wants_more = wants_lines_ && call.call_site != 0;
    AddCaller(address, lines.front());
    if (wants_more && AddCallers(address, lines.subspan(1)) && address == call.site) {
      AddCallers(call.call_site, At(call.call_site).lines);
    }
    sample.depth = profile_.stacks.size() - sample.first;
  }

  // Returns false if it met code that the compiler has merged, or that has no debug data.
  bool AddCallers(uint64_t address, std::span<const Line> lines) {
    for (const Line& line : lines) {
      if (line.line == 0) return false;
      if (IsInstrumented(line)) AddCaller(address, line);
    }
    return true;
  }

  void AddCaller(uint64_t address, const Line& line) {
    const auto [entry, is_new] = callers_.try_emplace(&line, profile_.locations.size());
    if (is_new) profile_.AddLocation({mappings_.Find(address), address, true, {line}});
    profile_.stacks.push_back(entry->second);
  }

  void SetUnknown(Sample& sample) {
    sample.depth = 1;
    const bool is_main =
        profile_.functions[FunctionAt(profile_.stacks[sample.first])].name == "main";
    if (!is_main) sample.kind = SampleKind::kCallFromUnknown;
  }

  Profile& profile_;
  Symbolizer* const symbolizer_;
  const bool wants_lines_;
  const MappingIndex mappings_;
  std::vector<bool> is_instrumented_;
  std::set<Index> has_unplaced_site_;
  std::unordered_map<uint64_t, Symbolizer::Result> sites_;
  std::unordered_map<const Line*, Index> callers_;
};

void NameFromSites(Profile& profile, Symbolizer* symbolizer) {
  CallerNamer namer(profile, symbolizer);
  Progress progress("Naming callers", profile.call_sites.size());
  const Index calls = *profile.CallsType();
  for (const CallSite& call : profile.call_sites) {
    if (profile.Value(call.sample, calls) != 0) namer.Name(call);
    progress.Step();
  }
  namer.ForgetPartialEdges();
  profile.call_sites = {};
}

}  // namespace

void NameCallers(Profile& profile, Symbolizer* symbolizer) {
  if (symbolizer != nullptr && profile.CallsType()) {
    UndoInterposition(profile, *symbolizer);
    DropCallsWithinFunctions(profile, *symbolizer);
  }
  const Index hooks_locations = symbolizer != nullptr ? profile.locations.size() : 0;
  if (!profile.call_sites.empty()) NameFromSites(profile, symbolizer);
  if (profile.HasCalls()) ForgetLinesOfEntries(profile, hooks_locations);
}

}  // namespace tally::pprof
