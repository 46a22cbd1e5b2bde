#include "tools/pprof/report/view.h"

#include <algorithm>
#include <map>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/filters.h"
#include "tools/pprof/report/paths.h"
#include "tools/pprof/report/shown_callers.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

Index ChooseType(const Profile& profile, const ReportOptions& options, ValueUse use) {
  const std::string wanted = Lower(options.sample_index);
  if (const auto wall = profile.FindType("wall");
      wall && wanted.empty() && !options.state.empty()) {
    return *wall;
  }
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

}  // namespace

// Turns stacks of locations into stacks of frames, in the view's pool.
class View::Expander {
 public:
  explicit Expander(View& view)
      : view_(view), profile_(view.profile), options_(view.options), pool_(view.pool_) {
    const FrameFilter filter(profile_, options_);
    std::vector<Frame>& frames = view.frames;
    for (Index index = 0; index < profile_.locations.size(); ++index) {
      const Location& location = profile_.locations[index];
      first_frame_.push_back(frames.size());
      for (const Line& line : location.lines) {
        const bool is_inlined = &line != &location.lines.back();
        if (is_inlined && !options_.inlines) continue;
        const FrameVerdict& verdict = verdicts_.emplace_back(filter.Judge(location, line));
        frames.push_back({index, line.function, line.file, line.line, is_inlined, verdict.is_focus,
                          verdict.is_ignored});
      }
    }
    first_frame_.push_back(frames.size());
    // The stacks point into the pool, so it must never grow.
    pool_.reserve(CountFrames() * (view.keeps_uncut ? 2 : 1));
  }

  struct Matches {
    bool focus = false;
    bool ignore = false;
    bool show_from = false;
  };

  // Appends the frames that are shown.
  Matches Expand(std::span<const Index> locations, bool may_cut = true) {
    const size_t leaf = pool_.size();
    size_t begin = leaf;
    size_t end = leaf;
    bool is_pruned = false, has_foreign = false;
    Matches matches{.focus = options_.focus.empty(), .show_from = options_.show_from.empty()};
    for (const Index location : locations) {
      for (Index frame = first_frame_[location]; frame < first_frame_[location + 1]; ++frame) {
        const FrameVerdict& verdict = verdicts_[frame];
        matches.focus |= verdict.is_focus;
        matches.ignore |= verdict.is_ignored;
        has_foreign |= verdict.is_foreign;
        if (verdict.is_dropped || (may_cut && verdict.cuts_callees && !is_pruned))
          begin = pool_.size();
        is_pruned |= verdict.cuts_callees;
        const bool is_hidden = verdict.is_hidden || verdict.is_dropped ||
                               (verdict.is_hidden_at_leaf && pool_.size() == leaf);
        if (!is_hidden) pool_.push_back(frame);
        matches.show_from |= verdict.cuts_callers;
        if (verdict.cuts_callers || !may_cut || options_.show_from.empty()) end = pool_.size();
      }
    }
    pool_.resize(end);
    pool_.erase(pool_.begin() + leaf, pool_.begin() + std::min(begin, end));
    if (has_foreign && pool_.size() == leaf && view_.kind.adds_along_stack) {
      AddRow(profile_.outside_row);
    }
    return matches;
  }

  // The callee and its nearest caller that are shown. If the callee is hidden, just that caller.
  // `has_all_callers` adds the further ones that the sample names.
  Stack ExpandCall(Index index, int64_t count, bool has_all_callers = false) {
    const Sample& sample = profile_.samples[index];
    const size_t begin = pool_.size();
    const bool is_shown = !HidesCallee(sample);
    if (is_shown) pool_.push_back(FrameOf(profile_.Stack(sample).front()));
    const ShownCaller caller = callers_.Of(sample);
    const bool is_unknown = caller.kind == ShownCaller::Kind::kUnknown;
    if (caller.kind == ShownCaller::Kind::kOne) {
      const Index frame = FrameOf(caller.location);
      pool_.push_back(caller.has_line ? frame : view_.WithoutLine(frame));
      if (is_shown && has_all_callers) AddFurtherCallers(sample);
    } else if (!is_shown && options_.own) {
      AddRow(is_unknown ? profile_.shared_row : profile_.outside_row);
    }
    return {Since(begin), index, is_unknown, count};
  }

  bool HidesCallee(const Sample& call) const { return IsHidden(profile_.Stack(call).front()); }
  std::span<const Index> Since(size_t begin) const { return std::span(pool_).subspan(begin); }

 private:
  Index FrameOf(Index location) const { return first_frame_[location + 1] - 1; }
  bool IsHidden(Index location) const { return verdicts_[FrameOf(location)].is_hidden; }

  void AddRow(Index location) {
    if (location != kNone && !IsHidden(location)) pool_.push_back(FrameOf(location));
  }

  void AddFurtherCallers(const Sample& call) {
    bool is_nearest = true;
    for (const Index location : profile_.Stack(call).subspan(1)) {
      if (!IsHidden(location) && !std::exchange(is_nearest, false)) AddRow(location);
    }
  }

  // An upper bound on the frames of all samples.
  size_t CountFrames() const {
    size_t count = 0;
    for (const Sample& sample : profile_.samples) {
      for (const Index at : profile_.Stack(sample))
        count += first_frame_[at + 1] - first_frame_[at];
      if (sample.kind != SampleKind::kStack) count += 4;  // It may also be a stack.
    }
    return count;
  }

  View& view_;
  const Profile& profile_;
  const ReportOptions& options_;
  std::vector<Index>& pool_;
  std::vector<Index> first_frame_;  // By location.
  std::vector<FrameVerdict> verdicts_;
  ShownCallers callers_{profile_, [this](Index location) { return IsHidden(location); }};
};

View::View(const Profile& profile, ReportOptions report_options, ValueUse use)
    : profile(profile),
      options(std::move(report_options)),
      type(ChooseType(profile, options, use)),
      kind(KindOf(value_type())),
      has_calls(profile.HasCalls()),
      keeps_uncut(has_calls && !(options.show_from + options.prune_from).empty() &&
                  kind.adds_along_stack && use != ValueUse::kAll && !options.drop_negative) {
  Expander expander(*this);
  const std::vector<bool> has_wanted_labels = SelectLabels(profile, options);
  const std::optional<Index> calls_type = profile.CallsType();

  for (Index index = 0; index < profile.samples.size(); ++index) {
    const Sample& sample = profile.samples[index];
    const int64_t value = profile.Value(index, type);
    total += value;
    base_total -= sample.from_base ? value : 0;
    is_comparison |= sample.from_base;
    if (!has_wanted_labels[sample.labels]) continue;

    const bool is_call = sample.kind != SampleKind::kStack && calls_type;
    if (is_call) {
      const Stack call =
          expander.ExpandCall(index, profile.Value(index, *calls_type), use == ValueUse::kAll);
      total_calls += call.value;
      if (!expander.HidesCallee(sample)) {
        calls.push_back(call);
      } else if (options.own && call.value != 0 && !call.frames.empty()) {
        hidden_calls.push_back(call);
      }
    }
    if (use == ValueUse::kAll ? sample.kind != SampleKind::kStack : value == 0) continue;
    const std::span<const Index> locations = profile.Stack(sample);
    if (keeps_uncut) {
      const size_t begin = pool_.size();
      const Expander::Matches matches = expander.Expand(locations, false);
      (matches.focus && !matches.ignore ? uncut : excluded)
          .push_back({expander.Since(begin), index, false, value});
    }
    const size_t begin = pool_.size();
    const Expander::Matches matches =
        expander.Expand(is_call && sample.depth > 2 ? locations.first(2) : locations);
    if (!matches.show_from) continue;
    Stack stack{expander.Since(begin), index, false, value};
    if (is_call && options.show_from.empty() && options.prune_from.empty()) {
      pool_.resize(begin);
      stack = expander.ExpandCall(index, value);
    }
    const bool is_selected = matches.focus && !matches.ignore;
    if (is_selected || !keeps_uncut) (is_selected ? stacks : excluded).push_back(stack);
    focused += matches.focus ? value : 0;
    selected += is_selected ? value : 0;
  }
  calls_follow_paths = use != ValueUse::kAll && PathsCanNarrowCalls(*this);
  if (calls_follow_paths) NarrowCallsToPaths(*this);
  if (options.drop_negative && use != ValueUse::kAll) {
    before_dropping_ = Part{stacks, excluded, {}, {}, {}};
    focused -= selected;
    DropNegative(*this);
    focused += selected;
  }
  if (calls_follow_paths) {  // Times per call are now those of the paths that are kept.
    excluded.clear();
    if (before_dropping_) before_dropping_->excluded.clear();
  }
  MeasureTime();
}

Index View::WithoutLine(Index frame) {
  const auto [entry, is_new] = without_line_.try_emplace(frame, frames.size());
  if (is_new) frames.emplace_back(Frame(frames[frame])).line = 0;
  return entry->second;
}

void View::SetCaller(const Stack& call, Index frame) {
  pool_[&call.frames[1] - pool_.data()] = WithoutLine(frame);
}

std::vector<Part> View::Split(std::span<const Index> part_of, size_t count) const {
  std::vector<Part> parts(count);
  const auto part = [&](size_t sample) -> Part& {
    return parts[part_of[profile.samples[sample].labels]];
  };
  const auto deal = [&](const Part& from, std::vector<Stack> Part::*list) {
    for (const Stack& stack : from.*list) (part(stack.sample).*list).push_back(stack);
  };
  // A stack may have grown in one part and shrunk in all together.
  const Part& sampled = before_dropping_ ? *before_dropping_ : *this;
  for (const auto list : {&Part::stacks, &Part::excluded}) deal(sampled, list);
  for (const auto list : {&Part::uncut, &Part::calls, &Part::hidden_calls}) deal(*this, list);
  for (const Stack& stack : sampled.stacks) part(stack.sample).selected += stack.value;
  const std::vector<bool> has_wanted_labels = SelectLabels(profile, options);
  const std::optional<Index> calls_type = profile.CallsType();
  for (size_t i = 0; i < profile.samples.size(); ++i) {
    part(i).total += profile.Value(i, type);
    part(i).base_total -= profile.samples[i].from_base ? profile.Value(i, type) : 0;
    if (calls_type && has_wanted_labels[profile.samples[i].labels]) {
      part(i).total_calls += profile.Value(i, *calls_type);
    }
  }
  if (before_dropping_) {
    for (Part& each : parts) DropNegative(each);
  }
  return parts;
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
void View::DropNegative(Part& part) const {
  for (std::vector<Stack>* list : {&part.stacks, &part.excluded}) {
    std::map<std::vector<std::pair<Index, int>>, size_t> positions;
    std::vector<Stack> merged;
    for (const Stack& stack : *list) {
      std::vector<std::pair<Index, int>> key;
      for (const Index frame : stack.frames)
        key.emplace_back(frames[frame].function, frames[frame].line);
      const auto [entry, is_new] = positions.try_emplace(std::move(key), merged.size());
      if (is_new) merged.push_back({stack.frames, stack.sample, stack.is_from_unknown, 0});
      merged[entry->second].value += stack.value;
    }
    std::erase_if(merged, [&](const Stack& stack) {
      if (stack.value > 0) return false;
      part.total -= stack.value;
      if (list == &part.stacks) part.selected -= stack.value;
      return true;
    });
    *list = std::move(merged);
  }
}

}  // namespace tally::pprof
