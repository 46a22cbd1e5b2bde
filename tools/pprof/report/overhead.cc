// Helps to cut the cost of -finstrument-functions.
#include <algorithm>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

constexpr int64_t kFewSamples = 8;  // A share of fewer says little.
constexpr double kWorthwhileShare = 0.01;
constexpr double kEnoughShare = 0.9;

struct Called {
  const Function* function;
  std::string_view file;
  int64_t calls;
  bool is_removed = false;
};

// GCC excludes every function whose file, or whose name, contains an entry of the list.
struct Exclusion {
  bool is_file;
  std::string text;

  bool Covers(const Called& called) const {
    return Contains(is_file ? called.file : called.function->name, text);
  }
};

// Libraries' headers go by folder or file, and the user's own code function by function.
std::optional<Exclusion> ExclusionFor(const Called& called) {
  const std::string_view file = called.file;
  for (const std::string_view root : {"/include/c++/", "/usr/include/", "/usr/local/include/"}) {
    const size_t at = file.find(root);
    if (at == std::string_view::npos) continue;
    const size_t slash =
        root.starts_with("/usr") ? file.find('/', at + root.size()) : at + root.size() - 1;
    return Exclusion{true,
                     std::string(file.substr(at, slash == file.npos ? slash : slash + 1 - at))};
  }
  // GCC matches names with their template arguments, so only the last part is sure to be there.
  std::string_view name = called.function->name;
  if (Contains(name, "{") || IsAddressName(name) || name == "main") return std::nullopt;
  if (Contains(called.function->full_name, ">::")) name.remove_prefix(name.rfind("::") + 2);
  return Exclusion{false, std::string(name)};
}

std::string Flag(bool is_file, const std::vector<std::string>& entries) {
  std::string list;
  for (const std::string& entry : entries) {
    if (!list.empty()) list += ',';
    for (const char c : entry) list += c == ',' ? "\\," : std::string(1, c);
  }
  return ShellWord(fmt::format("-finstrument-functions-exclude-{}-list={}",
                               is_file ? "file" : "function", list));
}

}  // namespace

std::string OverheadHint(const Profile& profile) {
  const auto type = profile.FindType("samples");
  if (!type) return "";
  int64_t total = 0, overhead = 0;
  for (size_t i = 0; i < profile.samples.size(); ++i) {
    const auto stack = profile.Stack(profile.samples[i]);
    const int64_t value = std::max<int64_t>(0, profile.Value(i, *type));
    total += value;
    if (stack.size() != 1) continue;
    const Index function = profile.locations[stack.front()].lines.front().function;
    if (profile.functions[function].name == kOverheadRow) overhead += value;
  }
  if (total < kFewSamples || overhead <= total / 4) return "";
  // Only the hooks' frames have addresses.
  const bool has_hooks =
      std::any_of(profile.locations.begin(), profile.locations.end(),
                  [](const Location& each) { return each.is_function && each.address != 0; });
  return fmt::format(
      "instrumentation overhead is {} of the samples; `pprof --suggest_excludes`{} would cut it",
      Percent(overhead, total, 0), has_hooks ? " or a build with tallyprof-cc" : "");
}

std::string SuggestExcludes(const View& view) {
  if (view.total_calls <= 0) Fail("the profile has no calls: compile with -finstrument-functions");
  const Graph graph(view, {});
  std::vector<Called> functions;
  std::map<std::pair<bool, std::string>, int64_t> weights;
  for (const Node& node : graph.nodes) {
    if (node.calls.value_or(0) <= 0) continue;
    const Function& function = view.FunctionOf(node.frame);
    functions.push_back({&function, view.profile.files[function.file], *node.calls});
    const auto exclusion = node.is_shown ? ExclusionFor(functions.back()) : std::nullopt;
    if (exclusion) weights[{exclusion->is_file, exclusion->text}] += *node.calls;
  }
  std::vector<std::pair<int64_t, Exclusion>> candidates;
  candidates.reserve(weights.size());
  for (const auto& [key, calls] : weights) candidates.push_back({calls, {key.first, key.second}});
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const auto& a, const auto& b) { return a.first > b.first; });

  std::string out =
      fmt::format("{:>7} {:>7} {:>12} {:>9}  flag\n", "removes", "sum%", "calls", "functions");
  std::vector<std::string> chosen[2];
  int64_t removed = 0;
  for (const auto& [weight, exclusion] : candidates) {
    if (removed >= kEnoughShare * view.total_calls) break;
    if (weight < kWorthwhileShare * view.total_calls && removed > 0) break;
    int64_t calls = 0, count = 0;
    for (Called& called : functions) {
      if (called.is_removed || !exclusion.Covers(called)) continue;
      called.is_removed = true;
      calls += called.calls;
      ++count;
    }
    if (calls == 0) continue;
    removed += calls;
    chosen[exclusion.is_file].push_back(exclusion.text);
    out += fmt::format("{:>7} {:>7} {:>12} {:>9}  {}\n", Percent(calls, view.total_calls),
                       Percent(removed, view.total_calls), calls, count,
                       Flag(exclusion.is_file, {exclusion.text}));
  }
  if (removed == 0) return "No flag would remove any of these calls.\n";
  out += fmt::format("\nTo remove {} of {} calls, add to GCC's flags:\n",
                     Percent(removed, view.total_calls), view.total_calls);
  std::vector<std::string> flags;
  for (const bool is_file : {true, false}) {
    if (!chosen[is_file].empty()) flags.push_back(Flag(is_file, chosen[is_file]));
  }
  return out + Join(flags, " ") + "\n";
}

void WarnOfFlaws(const Profile& profile) {
  for (const std::string& comment : profile.comments) {
    if (comment.starts_with("WARNING: ")) PrintWarning(comment);
  }
  for (const auto& [reason, count] : profile.lost) Warn("the profiler lost {} {}", count, reason);
  for (const std::string& hint : {OverheadHint(profile), NamelessCodeHint(profile)}) {
    if (!hint.empty()) Warn("{}", hint);
  }
}

}  // namespace tally::pprof
