#include "tools/pprof/symbols/callers.h"

#include <algorithm>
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

// Compilers instrument some parts of one function separately: Clang's complete constructors and
// destructors may call the base variant, and GCC enters a coroutine's body at each resumption.
void DropCallsWithinFunctions(Profile& profile, Symbolizer& symbolizer) {
  const Index calls = *profile.CallsType();
  std::unordered_map<Index, Symbolizer::Result> entries;
  const auto entry = [&](Index index) -> const Symbolizer::Result& {
    const auto [known, is_new] = entries.try_emplace(index);
    const Location& location = profile.locations[index];
    if (is_new)
      known->second = symbolizer.Find(location.mapping, location.address, Detail::kFunction);
    return known->second;
  };
  for (size_t i = 0; i < profile.samples.size(); ++i) {
    if (profile.samples[i].kind != SampleKind::kCall) continue;
    const std::span<const Index> stack = profile.Stack(profile.samples[i]);
    const Symbolizer::Result& callee = entry(stack[0]);
    if (callee.is_resumption ||
        (stack.size() > 1 &&
         callee.lines.back().function == entry(stack[1]).lines.back().function &&
         IsBaseVariant(callee.symbol, entry(stack[1]).symbol))) {
      profile.values[i * profile.types.size() + calls] = 0;
    }
  }
}

class CallerNamer {
 public:
  CallerNamer(Profile& profile, Symbolizer* symbolizer)
      : profile_(profile),
        symbolizer_(symbolizer),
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

  // Looks for the first instrumented function outside the callee, from the site outwards.
  Outcome Search(const CallSite& call, const Symbolizer::Result& site, Sample& sample) {
    const auto is_instrumented = [&](const Line& line) {
      return line.function < is_instrumented_.size() && is_instrumented_[line.function];
    };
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
        if (is_instrumented(line)) {
          SetCaller(sample, address, line);
          return Outcome::kNamed;
        }
      }
    }
    return Outcome::kNoneFound;
  }

  void SetCaller(Sample& sample, uint64_t address, const Line& line) {
    const auto [entry, is_new] = callers_.try_emplace(&line, profile_.locations.size());
    if (is_new) {
      profile_.AddLocation({mappings_.Find(address), address, true, {line}});
    }
    if (sample.depth == 1) {  // There is no room for a second frame.
      const Index callee = profile_.stacks[sample.first];
      sample.first = profile_.stacks.size();
      sample.depth = 2;
      profile_.stacks.insert(profile_.stacks.end(), {callee, kNone});
    }
    profile_.stacks[sample.first + 1] = entry->second;
  }

  void SetUnknown(Sample& sample) {
    sample.depth = 1;
    const bool is_main =
        profile_.functions[FunctionAt(profile_.stacks[sample.first])].name == "main";
    if (!is_main) sample.kind = SampleKind::kCallFromUnknown;
  }

  Profile& profile_;
  Symbolizer* const symbolizer_;
  const MappingIndex mappings_;
  std::vector<bool> is_instrumented_;
  std::set<Index> has_unplaced_site_;
  std::unordered_map<uint64_t, Symbolizer::Result> sites_;
  std::unordered_map<const Line*, Index> callers_;
};

}  // namespace

void NameCallers(Profile& profile, Symbolizer* symbolizer) {
  if (symbolizer != nullptr && profile.CallsType()) {
    UndoInterposition(profile, *symbolizer);
    DropCallsWithinFunctions(profile, *symbolizer);
  }
  if (profile.call_sites.empty()) return;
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

}  // namespace tally::pprof
