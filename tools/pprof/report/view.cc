#include "tools/pprof/report/view.h"

#include <algorithm>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/filters.h"
#include "tools/pprof/report/paths.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

Index ChooseType(const Profile& profile, const ReportOptions& options, ValueUse use) {
  const std::string wanted = Lower(options.sample_index);
  if (wanted.empty()) {
    const bool counts_samples = use == ValueUse::kSamples && options.unit.empty() &&
                                profile.types[profile.default_type].name == "cpu";
    return counts_samples ? profile.FindType("samples").value_or(profile.default_type)
                          : profile.default_type;
  }
  if (const auto type = profile.FindType(options.sample_index)) return *type;
  // Go's pprof calls the values of some heap profiles just `space` and `objects`.
  std::string_view plain = wanted;
  Consume(plain, "inuse_");
  for (const std::string& name : {wanted, std::string(plain), "inuse_" + wanted}) {
    if (const auto type = profile.FindType(name)) return *type;
  }
  if (const auto number = Parse<Index>(wanted); number && *number < profile.types.size()) {
    return *number;
  }
  Fail("the profile has no value '{}'; it has {}", options.sample_index, profile.TypeNames());
}

// Turns stacks of locations into stacks of frames.
class Expander {
 public:
  Expander(const Profile& profile, const ReportOptions& options, std::vector<Frame>& frames)
      : profile_(profile), options_(options) {
    const FrameFilter filter(profile, options);
    for (Index index = 0; index < profile.locations.size(); ++index) {
      const Location& location = profile.locations[index];
      first_frame_.push_back(frames.size());
      for (const Line& line : location.lines) {
        const bool is_inlined = &line != &location.lines.back();
        if (is_inlined && !options.inlines) continue;
        const FrameVerdict& verdict = verdicts_.emplace_back(filter.Judge(location, line));
        frames.push_back({index, line.function, line.file, line.line, is_inlined, verdict.is_focus,
                          verdict.is_ignored});
      }
    }
    first_frame_.push_back(frames.size());
  }

  // An upper bound on the frames of all samples.
  size_t CountFrames() const {
    size_t count = 0;
    for (const Sample& sample : profile_.samples) {
      for (const Index at : profile_.Stack(sample))
        count += first_frame_[at + 1] - first_frame_[at];
      if (sample.kind != SampleKind::kStack) count += sample.depth;  // It may also be a stack.
    }
    return count;
  }

  struct Matches {
    bool focus = false;
    bool ignore = false;
    bool show_from = false;
  };

  // Appends the frames that are shown.
  Matches Expand(const Sample& sample, std::vector<Index>& pool) const {
    const size_t leaf = pool.size();
    size_t begin = leaf;
    size_t end = leaf;
    bool is_pruned = false;
    Matches matches{.focus = options_.focus.empty(), .show_from = options_.show_from.empty()};
    for (const Index location : profile_.Stack(sample)) {
      for (Index frame = first_frame_[location]; frame < first_frame_[location + 1]; ++frame) {
        const FrameVerdict& verdict = verdicts_[frame];
        matches.focus |= verdict.is_focus;
        matches.ignore |= verdict.is_ignored;
        if (verdict.is_dropped || (verdict.cuts_callees && !is_pruned)) begin = pool.size();
        is_pruned |= verdict.cuts_callees;
        const bool is_hidden = verdict.is_hidden || verdict.is_dropped ||
                               (verdict.is_hidden_at_leaf && pool.size() == leaf);
        if (!is_hidden) pool.push_back(frame);
        matches.show_from |= verdict.cuts_callers;
        if (verdict.cuts_callers || options_.show_from.empty()) end = pool.size();
      }
    }
    pool.resize(end);
    pool.erase(pool.begin() + leaf, pool.begin() + std::min(begin, end));
    return matches;
  }

  // Appends the callee and its callers, up to the first that is hidden.
  void ExpandCall(const Sample& sample, std::vector<Index>& pool) const {
    for (const Index location : profile_.Stack(sample)) {
      const Index frame = first_frame_[location + 1] - 1;
      if (verdicts_[frame].is_hidden) return;
      pool.push_back(frame);
    }
  }

 private:
  const Profile& profile_;
  const ReportOptions& options_;
  std::vector<Index> first_frame_;  // By location.
  std::vector<FrameVerdict> verdicts_;
};

}  // namespace

View::View(const Profile& profile, ReportOptions report_options, ValueUse use)
    : profile(profile),
      options(std::move(report_options)),
      type(ChooseType(profile, options, use)),
      has_calls(profile.HasCalls()) {
  const Expander expander(profile, options, frames);
  const std::vector<bool> has_wanted_labels = SelectLabels(profile, options);
  const std::optional<Index> calls_type = profile.CallsType();
  // The stacks point into the pool, so it must never grow.
  pool_.reserve(expander.CountFrames());

  for (Index index = 0; index < profile.samples.size(); ++index) {
    const Sample& sample = profile.samples[index];
    const int64_t value = profile.Value(index, type);
    total += value;
    base_total -= sample.from_base ? value : 0;
    is_comparison |= sample.from_base;
    if (!has_wanted_labels[sample.labels]) continue;
    const auto appended_since = [&](size_t begin) { return std::span(pool_).subspan(begin); };

    if (sample.kind != SampleKind::kStack && calls_type) {
      const size_t begin = pool_.size();
      const int64_t count = profile.Value(index, *calls_type);
      total_calls += count;
      expander.ExpandCall(sample, pool_);
      if (pool_.size() > begin) calls.push_back({appended_since(begin), index, count});
    }
    if (use == ValueUse::kAll ? sample.kind != SampleKind::kStack : value == 0) continue;
    const size_t begin = pool_.size();
    const Expander::Matches matches = expander.Expand(sample, pool_);
    if (!matches.show_from) continue;
    const bool is_selected = matches.focus && !matches.ignore;
    (is_selected ? stacks : excluded).push_back({appended_since(begin), index, value});
    focused += matches.focus ? value : 0;
    selected += is_selected ? value : 0;
  }
  if (options.drop_negative && use != ValueUse::kAll) DropNegative();
  if (use != ValueUse::kAll && CallsFollowPaths(*this)) NarrowCallsToPaths(*this);
  MeasureTime();
}

void View::MeasureTime() {
  const auto magnitude = [&](Index of) {
    double sum = 0;
    for (size_t i = 0; i < profile.samples.size(); ++i) sum += std::abs(profile.Value(i, of));
    return sum;
  };
  const double period = IsTimeUnit(profile.period_type.unit)
                            ? profile.period * *UnitSize(profile.period_type.unit)
                            : 0;
  nanoseconds_per_sample = period;
  if (IsTimeUnit(value_type().unit)) {
    nanoseconds_per_unit = *UnitSize(value_type().unit);
  } else if (value_type().name == "samples") {
    // Profiles that were summed may have had different periods.
    const auto cpu = profile.FindType("cpu");
    const double samples = magnitude(type);
    nanoseconds_per_unit = cpu && samples > 0 ? magnitude(*cpu) / samples : period;
  }
}

// Stacks are the same if their functions and lines are, since addresses differ between runs.
void View::DropNegative() {
  for (std::vector<Stack>* list : {&stacks, &excluded}) {
    std::map<std::vector<std::pair<Index, int>>, size_t> positions;
    std::vector<Stack> merged;
    for (const Stack& stack : *list) {
      std::vector<std::pair<Index, int>> key;
      for (const Index frame : stack.frames)
        key.emplace_back(frames[frame].function, frames[frame].line);
      const auto [entry, is_new] = positions.try_emplace(std::move(key), merged.size());
      if (is_new) merged.push_back({stack.frames, stack.sample, 0});
      merged[entry->second].value += stack.value;
    }
    std::erase_if(merged, [&](const Stack& stack) {
      if (stack.value > 0) return false;
      total -= stack.value;
      if (list == &stacks) {
        focused -= stack.value;
        selected -= stack.value;
      }
      return true;
    });
    *list = std::move(merged);
  }
}

}  // namespace tally::pprof
