#include "tools/pprof/report/filters.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "lib/format/proto_fields.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

bool IsAllocator(std::string_view name) {
  static const std::unordered_set<std::string_view> kNames = {"malloc",
                                                              "calloc",
                                                              "realloc",
                                                              "reallocarray",
                                                              "free",
                                                              "cfree",
                                                              "memalign",
                                                              "posix_memalign",
                                                              "aligned_alloc",
                                                              "valloc",
                                                              "pvalloc",
                                                              "mallocx",
                                                              "rallocx",
                                                              "operator new",
                                                              "operator new[]",
                                                              "operator delete",
                                                              "operator delete[]",
                                                              "do_malloc",
                                                              "DoSampledAllocation",
                                                              "__builtin_new",
                                                              "__builtin_delete",
                                                              "__builtin_vec_new",
                                                              "__builtin_vec_delete",
                                                              "simple_alloc::allocate",
                                                              "__malloc_alloc_template::allocate"};
  if (name.starts_with("tcmalloc::") || name.starts_with("malloc_zone_") ||
      Contains(name, "TCMalloc")) {
    return true;
  }
  if (Consume(name, "tc_")) {
    for (const std::string_view family : {"new", "delete"}) {
      std::string_view rest = name;
      if (!Consume(rest, family)) continue;
      Consume(rest, "array");
      if (rest.empty() || rest.starts_with("_nothrow") || rest.starts_with("_aligned") ||
          rest.starts_with("_sized")) {
        return true;
      }
    }
    if (name == "malloc_skip_new_handler") return true;
  }
  Consume(name, "__libc_");
  return kNames.contains(name);
}

bool IsProfilerHandler(std::string_view name) {
  return name == "CpuProfiler::prof_handler" || name == "ProfileData::Add" ||
         name == "ProfileData::prof_handler" || name == "__pthread_sighandler" ||
         name == "__restore" || name == "__FRAME_END__";
}

// [KEY=]RE[,RE...] for text, and [KEY=]N, N:, :N or N:M for numbers, which may have units.
class LabelFilter {
 public:
  LabelFilter(std::string_view text, std::string_view option) {
    if (Contains(text, "=")) key_ = TakeUntil(text, '=');
    std::string_view high = text;
    const std::string_view low = TakeUntil(high, ':');
    if (!Contains(text, ":")) high = low;
    low_ = low.empty() ? -HUGE_VAL : ParseQuantity(low);
    high_ = high.empty() ? HUGE_VAL : ParseQuantity(high);
    for (const std::string& part : Split(text, ',')) patterns_.emplace_back(part, option);
  }

  bool Matches(const std::vector<Label>& labels) const {
    return std::any_of(labels.begin(), labels.end(), [&](const Label& label) {
      if (!key_.empty() && label.key != key_) return false;
      if (label.text.empty()) {
        const double number = label.number * UnitSize(label.unit).value_or(1);
        return low_ && high_ && number >= *low_ && number <= *high_;
      }
      return std::any_of(patterns_.begin(), patterns_.end(), [&](const Pattern& pattern) {
        // Go's pprof matches KEY:TEXT when no key is given.
        return pattern.Finds(label.text) ||
               (key_.empty() && pattern.MatchesWhole(label.key + ":" + label.text));
      });
    });
  }

 private:
  std::string key_;
  std::vector<Pattern> patterns_;
  std::optional<double> low_, high_;
};

}  // namespace

FrameFilter::FrameFilter(const Profile& profile, const ReportOptions& options)
    : profile_(profile),
      is_heap_(profile.IsHeap()),
      hides_profiler_(options.auto_signal_frames && !is_heap_),
      focus_(options.focus, "--focus"),
      ignore_(options.ignore, "--ignore"),
      hide_(options.hide, "--hide"),
      show_(options.show, "--show"),
      show_from_(options.show_from, "--show_from"),
      prune_from_(options.prune_from, "--prune_from"),
      drop_(profile.drop_frames, "the profile's drop_frames"),
      keep_(profile.keep_frames, "the profile's keep_frames") {
  if (options.own) own_code_.emplace(profile, options);
}

FrameVerdict FrameFilter::Judge(const Location& location, const Line& line) const {
  const std::string& name = profile_.functions[line.function].name;
  const auto matches = [&](const Pattern& pattern) {
    if (!pattern) return false;
    if (pattern.Finds(name)) return true;
    if (line.file != 0 &&
        pattern.Finds(fmt::format("{}:{}", profile_.files[line.file], line.line))) {
      return true;
    }
    // A name such as `add` or `f` is also hexadecimal, and must not match addresses by chance.
    const std::string address = fmt::format("{:016x}", location.address);
    const std::string_view digits = std::string_view(address).substr(
        std::min(address.find_first_not_of('0'), address.size() - 1));
    return location.address != 0 &&
           (pattern.MatchesWhole(address) || pattern.MatchesWhole(digits) ||
            pattern.MatchesWhole("0x" + address) ||
            pattern.MatchesWhole(fmt::format("0x{}", digits)));
  };
  const bool is_foreign = own_code_ && !own_code_->Has(location, line);
  return {
      .is_focus = matches(focus_),
      .is_ignored = matches(ignore_),
      .is_hidden = is_foreign || matches(hide_) || (show_ && !matches(show_)) ||
                   (is_heap_ && IsAllocator(name)) || (hides_profiler_ && IsProfilerHandler(name)),
      .is_foreign = is_foreign,
      .is_hidden_at_leaf =
          is_heap_ && location.mapping != kNone &&
          BaseName(profile_.mappings[location.mapping].file).starts_with("libtcmalloc"),
      .is_dropped = drop_.MatchesWhole(name) && !keep_.MatchesWhole(name),
      .cuts_callees = matches(prune_from_),
      .cuts_callers = matches(show_from_),
  };
}

std::vector<bool> SelectLabels(const Profile& profile, const ReportOptions& options) {
  const LabelFilter focus(options.tagfocus, "--tagfocus");
  const LabelFilter ignore(options.tagignore, "--tagignore");
  std::vector<bool> selected;
  for (const std::vector<Label>& labels : profile.label_sets) {
    // Calls have no state.
    const std::string_view state = profile.LabelText(selected.size(), proto::kStateLabel);
    selected.push_back((options.state.empty() || state.empty() || state == options.state) &&
                       (options.tagfocus.empty() || focus.Matches(labels)) &&
                       (options.tagignore.empty() || !ignore.Matches(labels)));
  }
  return selected;
}

}  // namespace tally::pprof
