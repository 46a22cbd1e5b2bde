// Collapsed stacks, as flame graph tools take them: a line `ROOT;...;LEAF COUNT` for each.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/limits.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/read/printed_names.h"
#include "tools/pprof/read/read.h"

namespace tally::pprof {
namespace {

constexpr int kThousand = 1000;

bool IsSkipped(std::string_view line) {
  return line.empty() || line == "#" || line.starts_with("# ");
}

// Removes the number that `line` ends in. A long double holds every 64-bit integer.
std::optional<long double> TakeCount(std::string_view& line) {
  const size_t at = line.find_last_of(" \t") + 1;
  const std::string_view word = line.substr(at);
  if (word.find_first_not_of("-+.0123456789e") != std::string_view::npos) return {};
  std::optional<long double> count = Parse<int64_t>(word);
  if (!count) count = Parse<double>(word);
  if (count) line = Trim(line.substr(0, at));
  return count;
}

// Ours and gperftools', then that of FlameGraph's scripts and async-profiler.
bool TakeInlineMark(std::string_view& frame) {
  for (const std::string_view mark : {"[inline]", "_[i]"}) {
    if (frame.size() <= mark.size() || !frame.ends_with(mark)) continue;
    frame = Trim(frame.substr(0, frame.size() - mark.size()));
    return true;
  }
  return false;
}

// The name may be from any language, so `python3.11` is no clone and `a@b` has no version.
Function PrintedFunction(std::string_view name) {
  const uint64_t address = TakeStartAddress(name);
  Function function = FunctionNamed(name);
  if (!IsMangled(name) && function.full_name != name) {
    function = {};
    function.name = function.full_name = name;
  }
  function.address = address;
  return function;
}

struct Layout {
  bool has_fractions = false;
  bool has_two_counts = true;  // Before and after, as from FlameGraph's difffolded.pl.
};

Layout Survey(std::string_view text) {
  Layout layout;
  bool first_has_fractions = false;
  for (size_t line_number = 1; !text.empty(); ++line_number) {
    const bool is_unfinished = !Contains(text, "\n");
    std::string_view line = Trim(TakeLine(text));
    if (IsSkipped(line)) continue;
    const auto count = TakeCount(line);
    if (!count && is_unfinished) Fail("the file is cut off: line {} has no count", line_number);
    if (!count) Fail("not a profile, or line {} of its stacks has lost its count", line_number);
    layout.has_fractions |= *count != std::trunc(*count);
    const auto first = layout.has_two_counts ? TakeCount(line) : std::nullopt;
    layout.has_two_counts = first && !line.empty();
    first_has_fractions |= first && *first != std::trunc(*first);
  }
  layout.has_fractions |= layout.has_two_counts && first_has_fractions;
  return layout;
}

class Reader {
 public:
  Profile Read(std::string_view text) {
    const Layout layout = Survey(text);
    profile_.types = {{layout.has_fractions ? "thousandths" : "samples", "count"}};
    if (!Trim(text.substr(text.rfind('\n') + 1)).empty()) {
      profile_.comments.emplace_back("WARNING: the last line has no end: it may be cut off");
    }
    const int scale = layout.has_fractions ? kThousand : 1;
    while (!text.empty()) {
      std::string_view line = Trim(TakeLine(text));
      if (IsSkipped(line)) continue;
      const long double count = TakeCount(line).value_or(0);
      const long double before = layout.has_two_counts ? TakeCount(line).value_or(0) : 0;
      ReadStack(line == kNoFrames ? "" : line);
      AddSample(count * scale);
      if (layout.has_two_counts) AddSample(-before * scale).from_base = true;
    }
    return std::move(profile_);
  }

 private:
  Sample& AddSample(long double count) {
    const int64_t values[] = {std::llround(std::clamp<long double>(count, -kMaxTotal, kMaxTotal))};
    return profile_.AddSample(stack_, values);
  }

  // From the leaf outwards. A location is a frame with those that are inlined in it.
  void ReadStack(std::string_view text) {
    stack_.clear();
    std::vector<std::string_view> names;
    for (size_t end = text.size(), location_end = end; end != 0;) {
      const size_t begin = text.rfind(';', end - 1) + 1;
      std::string_view name = Trim(text.substr(begin, end - begin));
      const bool is_inlined = TakeInlineMark(name);
      if (!name.empty()) names.push_back(name);
      end = begin == 0 ? 0 : begin - 1;
      if (names.empty() || ((is_inlined || name.empty()) && end != 0)) continue;
      stack_.push_back(LocationOf(text.substr(begin, location_end - begin), names));
      names.clear();
      location_end = end;
    }
  }

  Index LocationOf(std::string_view text, const std::vector<std::string_view>& names) {
    const auto [entry, is_new] = locations_.try_emplace(text, profile_.locations.size());
    if (is_new) {
      Location location;
      for (const std::string_view name : names) location.lines.push_back({FunctionOf(name)});
      profile_.AddLocation(std::move(location));
    }
    return entry->second;
  }

  // A function's clones are one function, and its inlined copies come without its address.
  Index FunctionOf(std::string_view text) {
    const auto [entry, is_new] = functions_.try_emplace(text);
    if (!is_new) return entry->second;
    Function function = PrintedFunction(text);
    std::vector<Index>& namesakes = by_full_name_[function.full_name];
    for (const Index namesake : namesakes) {
      uint64_t& address = profile_.functions[namesake].address;
      if (address == 0) address = function.address;
      if (function.address == 0 || address == function.address) return entry->second = namesake;
    }
    return entry->second = namesakes.emplace_back(profile_.AddFunction(std::move(function)));
  }

  Profile profile_;
  std::unordered_map<std::string_view, Index> locations_, functions_;  // By their text.
  std::unordered_map<std::string, std::vector<Index>> by_full_name_;
  std::vector<Index> stack_;
};

}  // namespace

// The format has no header: the first line that says anything must be text that ends in a count.
bool IsCollapsed(std::string_view bytes) {
  const auto is_control = [](unsigned char c) { return c < ' ' && c != '\t'; };
  while (!bytes.empty()) {
    const std::string_view whole = TakeLine(bytes);
    std::string_view line = Trim(whole);
    if (std::ranges::any_of(line, is_control)) return false;
    if (!IsSkipped(line)) return TakeCount(line) && (!line.empty() || whole.starts_with(' '));
  }
  return false;
}

Profile ReadCollapsed(std::string_view bytes) { return Reader().Read(bytes); }

}  // namespace tally::pprof
