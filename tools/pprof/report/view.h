// A symbolized profile as a report sees it: one value, inlined frames spelled out, filters applied.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/pprof/profile/profile.h"
#include "tools/pprof/report/options.h"

namespace tally::pprof {

struct Frame {
  Index location;
  Index function;
  Index file;
  int line;
  bool is_inlined;
  bool is_focus;    // Matches --focus.
  bool is_ignored;  // Matches --ignore.
};

struct Stack {
  std::span<const Index> frames;  // In View::frames, leaf first. May be empty.
  Index sample;                   // In the profile, for the labels and the other values.
  bool is_from_unknown;           // A call that had a caller, which cannot be named.
  int64_t value;
};

enum class ValueUse {
  kSamples,  // CPU time is shown in samples, unless --sample_index or --unit says otherwise.
  kTime,
  kAll,  // The report has every type: no stack is left out, or merged, for the value of one.
};

// The samples of a view, or those of one thread.
struct Part {
  std::vector<Stack> stacks;    // Those that pass the filters, and whose value is not 0.
  std::vector<Stack> excluded;  // Those that --focus or --ignore left out.
  // If the view cuts stacks: all that --focus and --ignore keep, as they were before the cut.
  std::vector<Stack> uncut;
  // Exact calls as callee and caller, with the count as value. A count of 0 says that the function
  // is instrumented. --focus and --ignore apply to them only along paths (paths.h).
  std::vector<Stack> calls;
  // With --own, the calls of hidden functions, each with the one frame that it is charged to.
  std::vector<Stack> hidden_calls;

  int64_t total = 0;     // Before all filters.
  int64_t selected = 0;  // After all.
  int64_t base_total = 0;
  int64_t total_calls = 0;
};

// Refers to the profile, which must outlive it.
class View : public Part {
 public:
  View(const Profile& profile, ReportOptions options, ValueUse use);
  View(const View&) = delete;
  View& operator=(const View&) = delete;

  const Profile& profile;
  const ReportOptions options;
  const Index type;
  const ValueKind kind;
  const bool has_calls;
  // --show_from and --prune_from cannot cut calls, so times per call need the stacks whole.
  const bool keeps_uncut;
  bool calls_follow_paths = false;  // See paths.h.
  bool is_comparison = false;       // Made with --diff_base.

  // All values have the same. With and without --own, they may differ after those of the locations.
  std::vector<Frame> frames;
  int64_t focused = 0;  // After all filters but --ignore.

  // `part_of` gives each of the profile's label sets a number below `count`.
  std::vector<Part> Split(std::span<const Index> part_of, size_t count) const;

  const ValueType& value_type() const { return profile.types[type]; }
  const Function& FunctionOf(Index frame) const {
    return profile.functions[frames[frame].function];
  }
  bool SelectsStacks() const { return !options.focus.empty() || !options.ignore.empty(); }
  // What 100% stands for in gperftools' reports, and in those of Go's pprof.
  int64_t Whole() const { return is_comparison ? base_total : selected; }
  int64_t GoWhole() const {
    return is_comparison || options.relative_percentages ? Whole() : total;
  }

  // Makes the second frame of one of `calls` a function as a whole, with no line.
  void SetCaller(const Stack& call, Index frame);

  // The time that one unit of the value stands for, and one sample. 0 if the value is not time.
  double nanoseconds_per_unit = 0;
  double nanoseconds_per_sample = 0;

 private:
  class Expander;
  Index WithoutLine(Index frame);
  void MeasureTime();
  void DropNegative(Part& part) const;

  std::vector<Index> pool_;
  std::optional<Part> before_dropping_;  // The stacks, if --drop_negative has merged them.
  std::unordered_map<Index, Index> without_line_;  // Copies of frames.
};

// Hands `take` each run of frames that one location gave, leaf first.
template <typename Take>
void ForEachLocation(const View& view, const Stack& stack, Take take) {
  const std::span<const Index> frames = stack.frames;
  for (size_t begin = 0, end = 1; end <= frames.size(); ++end) {
    if (end < frames.size() && frames[end] > frames[end - 1] &&
        view.frames[frames[end]].location == view.frames[frames[begin]].location) {
      continue;
    }
    take(frames.subspan(begin, end - begin));
    begin = end;
  }
}

}  // namespace tally::pprof
