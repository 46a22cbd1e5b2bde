// The one model between all readers and all reports.
//
// A reader gives addresses and mappings; the symbolizer then gives every location that a sample
// uses at least one line, and names the caller of every call. Reports see only the result.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lib/format/cpu_profile.h"
#include "tools/pprof/profile/timeline.h"
#include "tools/pprof/profile/values.h"

namespace tally::pprof {

// A position in one of a profile's tables.
using Index = uint32_t;
constexpr Index kNone = ~Index{0};

constexpr std::string_view kOverheadRow = "[instrumentation overhead]";
// With --own: what no function of the user's led to, and calls that cannot be traced to just one.
constexpr std::string_view kOutsideRow = "[outside your code]";
constexpr std::string_view kSharedRow = "[shared among your functions]";
constexpr std::string_view kThreadLabel = "thread";

struct Mapping {
  uint64_t start = 0;
  uint64_t limit = 0;
  uint64_t offset = 0;
  std::string file;
  std::string build_id;  // Hexadecimal; may be empty.
};

// One function of the source, with all its inlined copies and clones.
struct Function {
  std::string name;         // ns::f
  std::string full_name;    // ns::f<int>(char)
  std::string system_name;  // As the linker knows it; may be empty.
  Index file = 0;
  int line = 0;
  uint64_t address = 0;  // At link time, of a copy that is not inlined; 0 if none was seen.
};

struct Line {
  Index function = kNone;
  Index file = 0;
  int line = 0;
};

struct Location {
  Index mapping = kNone;
  uint64_t address = 0;  // Inside the instruction: return addresses are less one.

  bool is_function = false;   // Stands for the function at `address`, as frames of calls do.
  std::vector<Line> lines{};  // Innermost first; all but the last are inlined.
};

struct Label {
  std::string key;
  std::string text;  // If empty, the label is `number`.
  int64_t number = 0;
  std::string unit{};
  bool operator==(const Label&) const = default;
};

enum class SampleKind : uint8_t {
  kStack,  // A whole stack with time or memory.
  // Exact calls: the callee, then its caller unless it is a root, then any further callers that
  // debug data has named. A caller's line is that of the call, or 0.
  kCall,
  kCallFromUnknown,  // Exact calls of a function that had a caller, which cannot be named.
};

struct Sample {
  size_t first = 0;  // In Profile::stacks.
  Index depth = 0;
  Index labels = 0;  // In Profile::label_sets.
  SampleKind kind = SampleKind::kStack;
  bool from_base = false;  // Its values were negated for --diff_base.
};

// What the hooks recorded for debug data to name a caller; see doc/formats.md.
struct CallSite {
  Index sample = kNone;
  uint64_t site = 0;
  uint64_t call_site = 0;  // 0 for fast counts.
  uint64_t outer_site = 0;
  Unreturned caller_unreturned = Unreturned::kNever;
  bool is_certain = false;  // The sample names the right caller, and lacks only the line.
};

// A number: the size of a heap sample's blocks, or the upper end of its range.
constexpr std::string_view kSizeLabel = "bytes";

// The heap at one moment of the run. It holds until the next.
struct HeapSnapshot {
  struct Share {
    Index sample;  // It stands for all that have its stack.
    int64_t bytes;
  };

  int64_t time = 0;  // In nanoseconds from the start.
  int64_t bytes = 0;
  int64_t highest = 0;  // Since the one before.
  bool is_peak = false;
  std::vector<Share> shares;  // Of the largest stacks.
};

class Profile {
 public:
  std::vector<ValueType> types;
  Index default_type = 0;
  ValueType period_type;
  int64_t period = 0;
  int64_t time_nanos = 0;
  int64_t duration_nanos = 0;
  std::string drop_frames;
  std::string keep_frames;
  std::vector<std::string> comments;
  std::map<std::string, int64_t> lost;  // By reason.

  std::vector<Mapping> mappings;  // The program's first.
  std::vector<Function> functions;
  std::vector<Location> locations;
  std::vector<std::string> files{""};
  std::vector<std::vector<Label>> label_sets{{}};

  std::vector<Sample> samples;
  std::vector<Index> stacks;         // Locations of all samples, each leaf first.
  std::vector<int64_t> values;       // One for each type, sample after sample.
  std::vector<CallSite> call_sites;  // Empty once symbolized.

  std::vector<HeapSnapshot> history;  // By time.
  std::optional<Timeline> timeline;

  // The locations of kOutsideRow and kSharedRow, which no sample has. See AddSpareRows.
  Index outside_row = kNone;
  Index shared_row = kNone;

  std::span<const Index> Stack(const Sample& sample) const {
    return {stacks.data() + sample.first, sample.depth};
  }
  int64_t Value(size_t sample, Index type) const { return values[sample * types.size() + type]; }
  std::optional<Index> FindType(std::string_view name) const;
  std::optional<Index> CallsType() const;
  // The profile of a program with no instrumented function can have that type too.
  bool HasCalls() const;
  std::string TypeNames() const;  // As a list for a message.
  double Total(Index type) const;
  bool IsHeap() const;
  std::string_view Program() const;
  // The text of a label, or nothing.
  std::string_view LabelText(Index label_set, std::string_view key) const;

  Sample& AddSample(std::span<const Index> stack, std::span<const int64_t> sample_values);
  Index AddFunction(Function function);
  Index AddLocation(Location location);
  // These return the existing entry if there is an equal one.
  Index AddFile(const std::string& path);
  Index AddLabels(const std::vector<Label>& labels);

  // A view cannot add to its profile, so --own needs this first.
  void AddSpareRows();

  // Fails if sums of values could overflow, or inlined frames make the stacks too large.
  void CheckLimits() const;

 private:
  std::unordered_map<std::string, Index> file_index_{{"", 0}};
  std::unordered_map<std::string, Index> label_index_{{"", 0}};
};

// Finds the mapping that holds an address.
class MappingIndex {
 public:
  explicit MappingIndex(const std::vector<Mapping>& mappings);
  Index Find(uint64_t address) const;

 private:
  struct Range {
    uint64_t limit;
    Index mapping;
  };
  std::map<uint64_t, Range> by_start_;
};

}  // namespace tally::pprof
