// jemalloc's heap dumps: see HEAP PROFILE FORMAT in its manual.
#include <algorithm>
#include <cmath>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/read/heap_counts.h"
#include "tools/pprof/read/maps.h"
#include "tools/pprof/read/read.h"

namespace tally::pprof {
namespace {

constexpr std::string_view kHeader = "heap_v2/";
constexpr std::string_view kAllThreads = "t*";

// Stacks begin deep inside the allocator. Where that is linked into the program, only names tell.
constexpr std::string_view kAllocatorFunctions =
    R"((_rjem_)?(je_.*|(m|c|re|v|pv|aligned_)alloc|[mrx]allocx|(posix_)?memalign))"
    R"(|operator new(\[\])?|prof_backtrace(_impl)?|fallback_impl|newImpl)";

class Reader {
 public:
  explicit Reader(int64_t rate) : profile_(HeapProfile(rate)) {
    profile_.drop_frames = kAllocatorFunctions;
  }

  Profile Read(const TextParts& parts) {
    FindLibrary(parts.maps);
    size_t line_number = 2;
    for (std::string_view rest = parts.rows; !rest.empty(); ++line_number) {
      const std::string_view line = Trim(TakeLine(rest));
      if (!line.empty() && !ReadLine(line)) {
        Fail("line {} is not a row of a jemalloc heap dump", line_number);
      }
    }
    // The totals are estimated apart from the stacks, so they agree only in some dumps.
    if (parts.maps.empty() && (!totals_ || *totals_ != sum_ || (has_stack_ && !all_threads_))) {
      Fail("the file is cut off: jemalloc's dumps end in MAPPED_LIBRARIES");
    }
    EndStack();
    addresses_.ReadMaps(parts.maps);
    if (sum_[0] == 0 && sum_[2] != 0) KeepOnlyInUse(profile_);  // It ran without prof_accum.
    return std::move(profile_);
  }

 private:
  struct Share {
    Index labels;
    HeapCounts counts;
  };

  // As a library, jemalloc is known by its addresses, even if its file is stripped or missing.
  void FindLibrary(std::string_view maps) {
    while (!maps.empty()) {
      auto mapping = ParseMapping(TakeLine(maps));
      if (mapping && BaseName(mapping->file).starts_with("libjemalloc")) {
        library_.push_back(std::move(*mapping));
      }
    }
  }

  std::string_view WithoutLibraryFrames(std::string_view words) const {
    const auto is_inside = [&](uint64_t address) {
      return std::ranges::any_of(library_, [&](const Mapping& mapping) {
        return address >= mapping.start && address < mapping.limit;
      });
    };
    for (std::string_view rest = words; is_inside(ParseHex(TakeWord(rest)).value_or(0));) {
      if (rest.empty()) break;  // The allocator's own memory stays with its outermost frame.
      words = rest;
    }
    return words;
  }

  bool ReadLine(std::string_view line) {
    if (Consume(line, "@")) {
      EndStack();
      has_stack_ = true;
      return addresses_.ReadStack(WithoutLibraryFrames(line), stack_);
    }
    const std::string_view thread = TakeUntil(line, ':');
    const auto counts = TakeHeapCounts(line);
    if (!counts || !thread.starts_with('t')) return false;
    if (thread == kAllThreads) {
      (has_stack_ ? all_threads_ : totals_) = counts;
      return true;
    }
    // The header's lines end in the thread's name, if it has one.
    const auto [entry, is_new] = threads_.try_emplace(thread);
    if (is_new) {
      entry->second = profile_.AddLabels(
          {{std::string(kThreadLabel), std::string(line.empty() ? thread : line)}});
    }
    if (has_stack_) shares_.push_back({entry->second, Unsampled(*counts, profile_.period)});
    return true;
  }

  // The stack's estimate is made from all its threads together, as by jeprof, and then shared out.
  void EndStack() {
    if (!has_stack_) return;
    if (!all_threads_) Fail("the jemalloc heap dump is damaged: a stack has no line `t*:`");
    AddCounts(sum_, *all_threads_);
    HeapCounts left = Unsampled(*all_threads_, profile_.period), weights{};
    for (const Share& share : shares_) AddCounts(weights, share.counts);
    for (const auto& [labels, counts] : shares_) {
      HeapCounts values{};
      for (size_t i = 0; i < values.size(); ++i) {
        if (counts[i] <= 0 || left[i] <= 0 || weights[i] <= 0) continue;
        const double part = static_cast<double>(counts[i]) / weights[i] * left[i];
        values[i] = part >= static_cast<double>(left[i]) ? left[i] : std::llround(part);
        left[i] -= values[i];
        weights[i] -= counts[i];
      }
      profile_.AddSample(stack_, values).labels = labels;
    }
    if (left != HeapCounts{}) profile_.AddSample(stack_, left);
    shares_.clear();
    all_threads_.reset();
  }

  Profile profile_;
  AddressTable addresses_{profile_};
  std::vector<Mapping> library_;
  std::unordered_map<std::string_view, Index> threads_;  // Their label sets.
  std::optional<HeapCounts> totals_;
  HeapCounts sum_{};

  // Of the stack being read.
  bool has_stack_ = false;
  std::vector<Index> stack_;
  std::optional<HeapCounts> all_threads_;
  std::vector<Share> shares_;
};

}  // namespace

bool IsJemallocDump(std::string_view bytes) { return Trim(bytes).starts_with(kHeader); }

Profile ReadJemallocDump(std::string_view bytes) {
  bytes.remove_prefix(bytes.find(kHeader) + kHeader.size());
  TextParts parts = SplitAtMaps(bytes);
  const auto rate = Parse<int64_t>(Trim(TakeLine(parts.rows)));
  if (!rate || *rate < 0) Fail("the jemalloc heap dump's first line is cut off or damaged");
  return Reader(*rate).Read(parts);
}

}  // namespace tally::pprof
