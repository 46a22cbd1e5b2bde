#include "tools/pprof/web/page_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/latency.h"
#include "tools/pprof/report/own_code.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/sizes.h"
#include "tools/pprof/report/states.h"
#include "tools/pprof/report/units.h"
#include "tools/pprof/web/figure_lists.h"
#include "tools/pprof/web/heap_chart.h"
#include "tools/pprof/web/name_pieces.h"
#include "tools/pprof/web/source_excerpts.h"
#include "tools/pprof/web/stack_table.h"
#include "tools/pprof/web/timeline_data.h"

namespace tally::pprof {
namespace {

using Json = nlohmann::json;

constexpr int64_t kAllThreads = -1;  // As in page/model.js.

GraphShape ShapeFor(const Profile& profile) {
  const bool has_lines = profile.files.size() > 1;
  return {.has_edges = true,
          .lines = has_lines ? LineDetail::kLines : LineDetail::kNone,
          .has_sites = has_lines,
          .keeps_unchanged = true};
}

// The factor by which `type` is `other` in every sample, as cpu mostly is samples. Then so are all
// its figures.
std::optional<int64_t> Multiple(const Profile& profile, Index type, Index other) {
  const ValueKind kind = KindOf(profile.types[type]), other_kind = KindOf(profile.types[other]);
  if (kind.topic != other_kind.topic || !kind.adds_along_stack || !other_kind.adds_along_stack) {
    return std::nullopt;
  }
  std::optional<int64_t> factor;
  for (size_t i = 0; i < profile.samples.size(); ++i) {
    const int64_t value = profile.Value(i, type), unit = profile.Value(i, other);
    if (value == 0 && unit == 0) continue;
    if (unit == 0 || value % unit != 0) return std::nullopt;
    if (!factor) factor = value / unit;
    if (value / unit != *factor || *factor <= 0) return std::nullopt;
  }
  return factor;
}

// The page's functions are the nodes of its graphs, which all number them alike.
class Writer {
 public:
  Writer(const Profile& profile, const ReportOptions& options)
      : profile_(profile),
        view_(profile, options, ValueUse::kTime),
        names_(view_, {}),
        is_counted_(names_.nodes.size()) {}

  std::string Write() {
    NumberThreads();
    FindOwnCode();
    for (Index type = 0; type < profile_.types.size(); ++type) {
      AddValue(type, view_.options.state);
      if (profile_.types[type].name == "wall" && view_.options.state.empty()) AddStates(type);
    }
    const std::vector<int64_t> stacks = stacks_.Finish();

    Json page = Heading();
    page["heapCharts"] = WithAndWithoutOwn(
        !profile_.history.empty(), [&](const View& view) { return HeapChart(view, names_); });
    page["timelines"] = WithAndWithoutOwn(profile_.timeline.has_value(), [&](const View& view) {
      return TimelineData(view, names_, thread_of_);
    });
    AddFunctions(page);
    page["latencies"] = Latencies();
    page["binsPerDoubling"] = Latency::kBinsPerDoubling;
    page["values"] = std::move(values_);
    page["caveats"] = caveats_;
    page["keys"] = lists_.AddKeys();
    for (const Figures& figures : figures_) {
      const Index rows = lists_.AddTable(stacks_.Rows(figures.rows));
      page["figures"].push_back(
          {{"slices", lists_.Add(figures.slices)},
           {"rows", rows},
           {"threadRows",
            figures.thread_rows ? lists_.AddTable(stacks_.Rows(*figures.thread_rows)) : rows}});
      if (!figures.size_rows) continue;
      page["figures"].back()["sizeRows"] = lists_.AddTable(stacks_.Rows(*figures.size_rows));
    }
    // Long lists of numbers go straight into text: as Json they would take far more time and
    // memory.
    std::string out = page.dump(-1, ' ', false, Json::error_handler_t::replace);
    out.back() = ',';
    out += "\n\"stacks\":[";
    for (const int64_t number : stacks) AppendNumber(out.ends_with('[') ? out : out += ',', number);
    out += "],\n\"lists\":";
    lists_.AppendJson(out);
    out += '}';
    return out;
  }

 private:
  // Those of one value, with or without --own.
  struct Figures {
    Index type;
    std::vector<int64_t> slices;  // Of all threads, and then of each.
    size_t rows = 0;
    std::optional<size_t> thread_rows{};  // If those of the threads do not add up to `rows`.
    std::optional<size_t> size_rows{};
    bool is_part = false;
  };

  void NumberThreads() {
    std::map<std::string, Index> numbers;
    for (Index set = 0; set < profile_.label_sets.size(); ++set) {
      const auto [entry, is_new] =
          numbers.try_emplace(Printable(profile_.LabelText(set, kThreadLabel)), threads_.size());
      if (is_new) threads_.push_back(entry->first);
      thread_of_.push_back(entry->second);
    }
    for (size_t i = 0; i < profile_.values.size(); ++i) {
      if (profile_.values[i] == 0) continue;
      active_threads_.insert(thread_of_[profile_.samples[i / profile_.types.size()].labels]);
    }
  }

  void FindOwnCode() {
    const OwnCode own(profile_, view_.options);
    bool has_own = false, has_other = false;
    for (const Node& node : names_.nodes) {
      const Frame& frame = view_.frames[node.frame];
      is_own_.push_back(
          own.Has(profile_.locations[frame.location], {frame.function, frame.file, frame.line}));
      if (view_.FunctionOf(node.frame).name.starts_with('[')) continue;
      (is_own_.back() ? has_own : has_other) = true;
    }
    offers_own_ = view_.options.own || (has_own && has_other);
  }

  void AddStates(Index type) {
    const std::vector<Index> of_labels = StatesOfLabels(profile_);
    for (const Index state : std::set(of_labels.begin(), of_labels.end())) {
      if (state != 0) AddValue(type, std::string(kStateNames[state]));
    }
  }

  // With a state other than the command line's, it is a further value that holds only that.
  void AddValue(Index type, const std::string& state) {
    const bool is_part = state != view_.options.state;
    const auto& [name, unit] = profile_.types[type];
    const ValueKind kind = KindOf(profile_.types[type]);
    // They are the makings of the latencies.
    if (kind.topic == Topic::kDurations && type != view_.type) return;
    if (type == view_.type && !is_part) first_value_ = values_.size();
    const std::optional<double> size = UnitSize(unit);
    Json& value = values_.emplace_back(
        Json{{"name", Printable(is_part ? name + ": " + state : name)},
             {"state", is_part ? state : ""},
             {"meaning", is_part ? "the part of wall time in this state" : kind.meaning},
             {"addsUp", kind.adds_along_stack},
             {"isExact", kind.is_exact},
             {"kind", IsTimeUnit(unit) ? "time" : (size ? "bytes" : "count")},
             {"scale", size.value_or(1)},
             {"figures", figures_.size()},
             {"factor", 1}});
    std::optional<int64_t> factor;
    for (size_t other = 0; other < figures_.size() && !factor && !is_part;
         other += offers_own_ ? 2 : 1) {
      if (figures_[other].is_part) continue;
      factor = Multiple(profile_, type, figures_[other].type);
      if (factor) value.update({{"figures", other}, {"factor", *factor}});
    }
    WithView(type, state, factor && view_.options.own, [&](const View& view) {
      value["nanosPerUnit"] = view.nanoseconds_per_unit;
      value["nanosPerSample"] = view.nanoseconds_per_sample;
      if (!factor) AddFigures(view);
    });
    if (offers_own_ && !factor)
      WithView(type, state, true, [&](const View& own) { AddFigures(own); });
  }

  void WithView(Index type, const std::string& state, bool is_own,
                const std::function<void(const View&)>& use) const {
    if (type == view_.type && is_own == view_.options.own && state == view_.options.state) {
      return use(view_);
    }
    ReportOptions options = view_.options;
    options.sample_index = profile_.types[type].name;
    options.own = is_own;
    options.state = state;
    use(View(profile_, options, ValueUse::kTime));
  }

  void AddFigures(const View& view) {
    const Graph whole(view, ShapeFor(profile_));
    Figures& figures =
        figures_.emplace_back(Figures{view.type, std::vector<int64_t>(1 + threads_.size())});
    figures.is_part = view.options.state != view_.options.state;
    figures.slices[0] = AddSlice(whole, view);
    figures.rows = AddStacks(whole, view.stacks);
    if (!size_ranges_.empty()) figures.size_rows = stacks_.Add(whole, view.stacks, size_ranges_);
    if (active_threads_.size() == 1) {
      figures.slices[1 + *active_threads_.begin()] = figures.slices[0];
      return;
    }
    const std::vector<Part> parts = view.Split(thread_of_, threads_.size());
    for (const Index thread : active_threads_) {
      if (threads_[thread].empty()) continue;  // It cannot be chosen.
      figures.slices[1 + thread] = AddSlice(Graph(whole, parts[thread]), parts[thread]);
    }
    if (view.options.drop_negative) {
      std::vector<Stack> grown;
      for (const Part& part : parts)
        grown.insert(grown.end(), part.stacks.begin(), part.stacks.end());
      figures.thread_rows = AddStacks(whole, grown);
    }
  }

  size_t AddStacks(const Graph& graph, std::span<const Stack> stacks) {
    // A function whose values cancel out is still in stacks, and needs a name.
    for (const Stack& stack : stacks) {
      for (const Index frame : stack.frames) names_.nodes[graph.node_of[frame]].is_shown = true;
    }
    return stacks_.Add(graph, stacks, thread_of_);
  }

  Index AddSlice(const Graph& graph, const Part& part) {
    for (Index node = 0; node < graph.nodes.size(); ++node) {
      if (!graph.nodes[node].is_shown) continue;
      names_.nodes[node].is_shown = true;
      if (graph.nodes[node].calls) is_counted_[node] = true;
    }
    const auto [entry, is_new] = caveat_numbers_.try_emplace(Caveats(graph), caveats_.size());
    if (is_new) caveats_.push_back(Split(entry->first, '\n'));
    return lists_.AddSlice(graph, part, entry->second);
  }

  Json WithAndWithoutOwn(bool is_there, const std::function<Json(const View&)>& make) const {
    Json list = Json::array();
    if (!is_there) return list;
    ReportOptions options = view_.options;
    for (const bool is_own : {false, true}) {
      options.own = is_own;
      if (is_own && !offers_own_) break;
      list.push_back(make(View(profile_, options, ValueUse::kAll)));
    }
    return list;
  }

  Json Heading() const {
    const ReportOptions& options = view_.options;
    const std::string_view program = BaseName(profile_.Program());
    return {
        {"title", program.empty() ? "Profile" : Printable(program)},
        {"notes", Notes()},
        {"durationNanos", profile_.duration_nanos},
        {"isComparison", view_.is_comparison},
        {"hasCalls", view_.has_calls},
        {"hasOwn", offers_own_},
        {"selectsStacks", view_.SelectsStacks() || !options.show_from.empty()},
        {"movesCalls",
         view_.SelectsStacks() ||
             !(options.hide + options.show + options.show_from + options.prune_from).empty() ||
             options.drop_negative},
        {"startsOwn", options.own},
        {"firstValue", first_value_},
        {"firstSort", options.order == Order::kCalls
                          ? "calls"
                          : (options.order == Order::kCumulative ? "cum" : "flat")},
        {"unit", options.unit},
        {"divisor", options.divide_by},
        {"threads", threads_},
    };
  }

  // Whoever gets the file has not seen the command, nor what it printed.
  std::vector<std::string> Notes() const {
    std::vector<std::string> notes, filters;
    const ReportOptions& options = view_.options;
    for (const auto& [name, pattern] : std::map<std::string_view, std::string_view>{
             {"focus", options.focus},
             {"ignore", options.ignore},
             {"hide", options.hide},
             {"show", options.show},
             {"show_from", options.show_from},
             {"prune_from", options.prune_from},
             {"state", options.state},
             {"tagfocus", options.tagfocus},
             {"tagignore", options.tagignore},
         }) {
      if (!pattern.empty()) filters.push_back(fmt::format("--{}={}", name, pattern));
    }
    if (!filters.empty()) notes.push_back("Filtered by " + Join(filters, " "));
    for (const auto& [reason, count] : profile_.lost) {
      notes.push_back(fmt::format("The profiler lost {} {}.", count, reason));
    }
    for (const std::string& comment : profile_.comments) {
      if (comment.starts_with("WARNING: ")) notes.push_back(comment);
    }
    for (const std::string& hint : {OverheadHint(profile_), NamelessCodeHint(profile_)}) {
      if (!hint.empty()) notes.push_back("The " + hint + ".");
    }
    return notes;
  }

  void AddFunctions(Json& page) const {
    const std::vector<std::string> labels = names_.Labels();
    const SourceExcerpts excerpts =
        ReadExcerpts(names_, names_.Sorted(Order::kCumulative, labels), lists_.Places());
    if (excerpts.is_cut_short) {
      page["notes"].push_back(fmt::format(
          "The page holds {} MiB of source, which leaves out that of the lightest functions.",
          kMaxExcerptBytes >> 20));
    }

    NamePieces pieces;
    Json& functions = page["functions"] = Json::array();
    for (Index index = 0; index < names_.nodes.size(); ++index) {
      const Node& node = names_.nodes[index];
      const Function& function = view_.FunctionOf(node.frame);
      functions.push_back(
          {{"name", labels[index]},
           {"fullName", node.is_shown ? pieces.Pack(Printable(function.full_name)) : ""},
           {"file", function.file},
           {"line", function.line},
           {"lastLine", excerpts.last_lines[index]},
           {"address", fmt::format("{:x}", function.address)},
           {"isCounted", static_cast<bool>(is_counted_[index])},
           {"isOwn", static_cast<bool>(is_own_[index])}});
    }
    page["namePieces"] = pieces.pieces();
    Json& files = page["files"] = Json::array();
    for (Index index = 0; index < profile_.files.size(); ++index) {
      Json file = {{"path", Printable(profile_.files[index])}, {"excerpts", Json::array()}};
      if (const auto runs = excerpts.files.find(index); runs != excerpts.files.end()) {
        file["excerpts"] = runs->second;
      }
      files.push_back(std::move(file));
    }
  }

  Json Latencies() const {
    Json list = Json::array();
    if (!profile_.FindType(kTimedType)) return list;
    ReportOptions options = ForTimedCalls(profile_, view_.options);
    options.focus = options.ignore = options.show_from = "";  // A bucket has no callers to match.
    options.own = false;
    const View view(profile_, options, ValueUse::kTime);
    std::map<std::pair<Index, int64_t>, Latency> latencies;
    for (const Stack& bucket : TimedBuckets(view)) {
      const int64_t own = thread_of_[profile_.samples[bucket.sample].labels];
      for (const int64_t thread : {kAllThreads, own}) {
        latencies[{names_.node_of[bucket.frames.front()], thread}].Add(view, bucket);
      }
    }
    for (const auto& [key, latency] : latencies) {
      list.push_back({{"fn", key.first},
                      {"thread", key.second},
                      {"calls", latency.calls()},
                      {"total", latency.total()},
                      {"mean", latency.Mean()},
                      {"median", latency.Percentile(50)},
                      {"p99", latency.Percentile(99)},
                      {"max", latency.longest()},
                      {"bins", latency.Histogram()}});
    }
    return list;
  }

  const Profile& profile_;
  const View view_;                        // The one that the page opens with.
  Graph names_;                            // A node is shown if any figure or stack has it.
  std::vector<bool> is_counted_, is_own_;  // By node.
  bool offers_own_ = false;

  std::vector<std::string> threads_;
  std::vector<Index> thread_of_;  // By label set.
  std::set<Index> active_threads_;
  const std::vector<Index> size_ranges_ = SizeRanges(profile_);

  Json values_ = Json::array();
  size_t first_value_ = 0;
  std::vector<Figures> figures_;
  FigureLists lists_;
  StackTable stacks_;
  std::vector<std::vector<std::string>> caveats_ = {std::vector<std::string>()};
  std::map<std::string, Index> caveat_numbers_{{"", 0}};
};

}  // namespace

std::string PageData(const Profile& profile, ReportOptions options) {
  options.granularity = Granularity::kFunctions;
  options.show_addresses = false;
  return Writer(profile, options).Write();
}

}  // namespace tally::pprof
