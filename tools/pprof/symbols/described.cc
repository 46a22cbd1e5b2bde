#include "tools/pprof/symbols/described.h"

#include <algorithm>
#include <set>

#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"

namespace tally::pprof {
namespace {

constexpr int kAnyLine = -1;

using Candidates = std::vector<Index>;

bool IsSharedByName(const Function& function) {
  return IsMangled(function.system_name) && !function.system_name.starts_with("_ZL") &&
         !Contains(function.full_name, "(anonymous namespace)");
}

std::string_view LastPart(std::string_view name) {
  const size_t at = name.rfind("::");
  return at == name.npos ? name : name.substr(at + 2);
}

// Keeps those that pass, unless none does.
template <typename Predicate>
void Prefer(Candidates& candidates, Predicate passes) {
  if (std::none_of(candidates.begin(), candidates.end(), passes)) return;
  std::erase_if(candidates, [&](Index each) { return !passes(each); });
}

class Joiner {
 public:
  Joiner(Profile& profile, Index described, Symbolizer& symbolizer)
      : profile_(profile), described_(described), symbolizer_(symbolizer) {}

  void Join() {
    for (Index function = 0; function < described_; ++function) Add(function);
    for (Location& location : profile_.locations) {
      for (Line& line : location.lines) {
        if (line.function < described_) line.function = first_variant_[line.function];
      }
    }
    for (const Sample& sample : profile_.samples) {
      const auto stack = profile_.Stack(sample);
      if (sample.kind != SampleKind::kCall || stack.size() < 2) continue;
      const Line& caller = profile_.locations[stack[1]].lines.back();
      const Index callee = profile_.locations[stack[0]].lines.back().function;
      callees_[{caller.function, caller.line}].insert(callee);
      callees_[{caller.function, kAnyLine}].insert(callee);
    }
    for (Location& location : profile_.locations) Join(location);
  }

 private:
  std::string_view FileOf(Index function) const {
    return profile_.files[profile_.functions[function].file];
  }

  // The variants of a constructor differ only in their symbols.
  void Add(Index index) {
    const Function& function = profile_.functions[index];
    Candidates& namesakes = by_name_[function.full_name];
    const auto same = std::find_if(namesakes.begin(), namesakes.end(), [&](Index other) {
      const bool is_unplaced = FileOf(other).empty() || FileOf(index).empty();
      return (is_unplaced && IsSharedByName(function)) ||
             (FileOf(other) == FileOf(index) && profile_.functions[other].line == function.line);
    });
    first_variant_.push_back(same != namesakes.end() ? *same : index);
    if (first_variant_.back() != index) return;
    namesakes.push_back(index);
    by_place_[{BaseName(FileOf(index)), function.line}].push_back(index);
  }

  Candidates ByName(const Function& found) const {
    const auto namesakes = by_name_.find(found.full_name);
    if (namesakes == by_name_.end()) return {};
    const std::string_view file = profile_.files[found.file];
    const auto has_file = [&](Index each) { return BaseName(FileOf(each)) == BaseName(file); };
    Candidates candidates = namesakes->second;
    std::erase_if(candidates, [&](Index each) {
      return found.line != 0 && !has_file(each) && !IsSharedByName(found);
    });
    Prefer(candidates, has_file);
    Prefer(candidates, [&](Index each) { return FileOf(each) == file; });
    Prefer(candidates, [&](Index each) { return profile_.functions[each].line == found.line; });
    return candidates;
  }

  // GCC's debug data has no symbol for a C++ function that is private to its object, and no line
  // for a lambda.
  template <typename Indexes>
  Candidates WithoutSymbol(const Function& found, const Indexes& among) const {
    Candidates candidates(among.begin(), among.end());
    std::erase_if(candidates, [&](Index each) {
      const Function& function = profile_.functions[each];
      return IsMangled(found.system_name) || !IsMangled(function.system_name) ||
             LastPart(function.name) != LastPart(found.name) ||
             (found.line != 0 && function.line != found.line) ||
             function.full_name.ends_with(kDeletingSuffix) !=
                 found.full_name.ends_with(kDeletingSuffix);
    });
    return candidates;
  }

  const Candidates& CandidatesFor(Index index) {
    const auto [entry, is_new] = candidates_.try_emplace(index);
    const Function& found = profile_.functions[index];
    if (is_new) entry->second = ByName(found);
    if (is_new && entry->second.empty() && found.line != 0) {
      entry->second = WithoutSymbol(found, by_place_[{BaseName(FileOf(index)), found.line}]);
    }
    return entry->second;
  }

  // Where names do not tell which function this is, a host's symbol does.
  void NarrowBySymbol(Candidates& candidates, const Function& found, const Location& location) {
    const auto namesakes = by_name_.find(
        FunctionNamed(symbolizer_.SymbolAt(location.mapping, location.address)).full_name);
    if (namesakes == by_name_.end()) return;
    const Candidates& named = namesakes->second;
    if (candidates.empty()) candidates = WithoutSymbol(found, named);
    Prefer(candidates,
           [&](Index each) { return std::count(named.begin(), named.end(), each) != 0; });
  }

  // And for one that is inlined, the calls that were counted there.
  void NarrowByCalls(Candidates& candidates, const Function& found, const Line& outer) {
    for (const int line : {kAnyLine, outer.line}) {
      const std::set<Index>& callees = callees_[{outer.function, line}];
      if (candidates.empty()) candidates = WithoutSymbol(found, callees);
      Prefer(candidates, [&](Index each) { return callees.contains(each); });
    }
  }

  void Join(Location& location) {
    const Line* outer = nullptr;
    for (auto line = location.lines.rbegin(); line != location.lines.rend(); outer = &*line++) {
      if (line->function < described_) continue;
      const Function& found = profile_.functions[line->function];
      Candidates candidates = CandidatesFor(line->function);
      if (candidates.size() != 1 && outer == nullptr) NarrowBySymbol(candidates, found, location);
      if (candidates.size() != 1 && outer != nullptr) NarrowByCalls(candidates, found, *outer);
      if (candidates.size() != 1) continue;
      uint64_t& address = profile_.functions[candidates.front()].address;
      if (address == 0) address = found.address;
      line->function = candidates.front();
    }
  }

  Profile& profile_;
  const Index described_;
  Symbolizer& symbolizer_;
  std::vector<Index> first_variant_;
  std::unordered_map<std::string_view, Candidates> by_name_;
  std::map<std::pair<std::string_view, int>, Candidates> by_place_;
  std::unordered_map<Index, Candidates> candidates_;
  std::map<std::pair<Index, int>, std::set<Index>> callees_;  // By caller and line.
};

}  // namespace

void JoinDescribedFunctions(Profile& profile, Index described, Symbolizer& symbolizer) {
  Joiner(profile, described, symbolizer).Join();
}

}  // namespace tally::pprof
