#include "tools/pprof/web/page_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/latency.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"
#include "tools/pprof/web/source_excerpts.h"
#include "tools/pprof/web/stack_table.h"

namespace tally::pprof {
namespace {

using Json = nlohmann::json;

// As in page/model.js.
constexpr int64_t kAllThreads = -1, kRootCaller = -1, kUnknownCaller = -2;

// Long lists of numbers go straight into text: as Json they would take far more time and memory.
using NumberLists = std::initializer_list<std::pair<std::string_view, std::vector<int64_t>>>;
std::string Dump(const Json& object, NumberLists lists) {
  std::string out = object.dump(-1, ' ', false, Json::error_handler_t::replace);
  out.pop_back();
  for (const auto& [name, numbers] : lists) {
    fmt::format_to(std::back_inserter(out), ",\n\"{}\":[{}]", name, fmt::join(numbers, ","));
  }
  return out + "}";
}

// The page's functions are the nodes of one graph, which are the same for every value.
class Writer {
 public:
  Writer(const Profile& profile, const ReportOptions& options)
      : profile_(profile), view_(profile, options, ValueUse::kTime), graph_(view_, {}) {}

  std::string Write() {
    NumberThreads();
    StackTable stacks(graph_);
    for (Index type = 0; type < profile_.types.size(); ++type) AddValue(type, stacks);
    std::vector<int64_t> coded_stacks = stacks.Finish();
    std::vector<int64_t> sites;
    for (const Site& site : stacks.sites()) {
      sites.insert(sites.end(), {site.node, site.file, site.line, site.is_inlined});
    }
    std::vector<std::string> values;
    values.reserve(values_.size());
    for (const Value& value : values_) {
      values.push_back(Dump(value.about, {{"rows", stacks.Rows(value.rows)},
                                          {"excludedRows", stacks.Rows(value.excluded_rows)}}));
    }

    Json page = Heading();
    AddFunctions(page, stacks.sites());
    page["latencies"] = Latencies();
    page["binsPerDoubling"] = Latency::kBinsPerDoubling;
    std::string out = Dump(
        page,
        {{"sites", std::move(sites)}, {"stacks", std::move(coded_stacks)}, {"calls", Calls()}});
    out.pop_back();
    return fmt::format("{},\n\"values\":[{}]}}", out, fmt::join(values, ",\n"));
  }

 private:
  struct Value {
    Json about;
    size_t rows;
    size_t excluded_rows;
  };

  void NumberThreads() {
    std::map<std::string, Index> numbers;
    for (Index set = 0; set < profile_.label_sets.size(); ++set) {
      const auto [entry, is_new] =
          numbers.try_emplace(Printable(profile_.LabelText(set, kThreadLabel)), threads_.size());
      if (is_new) threads_.push_back(entry->first);
      thread_of_.push_back(entry->second);
    }
  }

  void AddValue(Index type, StackTable& stacks) {
    const auto& [name, unit] = profile_.types[type];
    // These two are the makings of the latencies.
    if ((name == kTimedType || name == kElapsedType) && type != view_.type) return;
    ReportOptions options = view_.options;
    options.sample_index = name;
    const View view(profile_, options, ValueUse::kTime);
    const Graph graph(view, {});
    for (Index node = 0; node < graph.nodes.size(); ++node) {
      graph_.nodes[node].is_shown |= graph.nodes[node].is_shown;
    }
    if (type == view_.type) first_value_ = values_.size();
    const std::optional<double> size = UnitSize(unit);
    values_.push_back({{{"name", Printable(name)},
                        {"kind", IsTimeUnit(unit) ? "time" : (size ? "bytes" : "count")},
                        {"isSampled", type != profile_.CallsType() && name != kPathCallsType},
                        {"scale", size.value_or(1)},
                        {"nanosPerUnit", view.nanoseconds_per_unit},
                        {"nanosPerSample", view.nanoseconds_per_sample},
                        {"baseTotal", view.base_total}},
                       stacks.Add(view.stacks, thread_of_),
                       stacks.Add(view.excluded, thread_of_)});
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
             {"tagfocus", options.tagfocus},
             {"tagignore", options.tagignore},
         }) {
      if (!pattern.empty()) filters.push_back(fmt::format("--{}={}", name, pattern));
    }
    if (!filters.empty()) notes.push_back("Filtered by " + Join(filters, " "));
    for (const std::string& caveat : Split(Caveats(graph_), '\n')) notes.push_back(caveat);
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

  void AddFunctions(Json& page, std::span<const Site> sites) {
    std::vector<bool> has_row;
    for (const Node& node : graph_.nodes) has_row.push_back(node.is_shown);
    // A function whose values cancel out is still in stacks, and needs a name of its own.
    for (const Site& site : sites) graph_.nodes[site.node].is_shown = true;
    const std::vector<std::string> labels = graph_.Labels();
    const SourceExcerpts excerpts =
        ReadExcerpts(graph_, graph_.Sorted(Order::kCumulative, labels), sites);
    if (excerpts.is_cut_short) {
      page["notes"].push_back(fmt::format(
          "The page holds {} MiB of source, which leaves out that of the lightest functions.",
          kMaxExcerptBytes >> 20));
    }

    Json& functions = page["functions"] = Json::array();
    for (Index index = 0; index < graph_.nodes.size(); ++index) {
      const Node& node = graph_.nodes[index];
      const Function& function = view_.FunctionOf(node.frame);
      functions.push_back({{"name", labels[index]},
                           {"fullName", node.is_shown ? Printable(function.full_name) : ""},
                           {"file", function.file},
                           {"line", function.line},
                           {"lastLine", excerpts.last_lines[index]},
                           {"isCounted", node.calls.has_value()},
                           {"isShown", static_cast<bool>(has_row[index])}});
    }
    Json& files = page["files"] = Json::array();
    for (Index index = 0; index < profile_.files.size(); ++index) {
      Json file = {{"path", Printable(profile_.files[index])}, {"excerpts", Json::array()}};
      if (const auto runs = excerpts.files.find(index); runs != excerpts.files.end()) {
        file["excerpts"] = runs->second;
      }
      files.push_back(std::move(file));
    }
  }

  std::vector<int64_t> Calls() const {
    std::map<std::array<int64_t, 3>, std::array<int64_t, 2>> sums;
    for (const Stack& call : view_.calls) {
      const Sample& sample = profile_.samples[call.sample];
      int64_t caller = sample.kind == SampleKind::kCallFromUnknown ? kUnknownCaller : kRootCaller;
      if (call.frames.size() > 1) caller = graph_.node_of[call.frames[1]];
      if (call.value == 0) continue;
      auto& [count, base] =
          sums[{caller, graph_.node_of[call.frames[0]], thread_of_[sample.labels]}];
      count += call.value;
      base -= sample.from_base ? call.value : 0;
    }
    std::vector<int64_t> coded;
    for (const auto& [edge, counts] : sums) {
      coded.insert(coded.end(), edge.begin(), edge.end());
      coded.insert(coded.end(), counts.begin(), counts.end());
    }
    return coded;
  }

  Json Latencies() const {
    Json list = Json::array();
    if (!profile_.FindType(kTimedType)) return list;
    ReportOptions options = ForTimedCalls(profile_, view_.options);
    options.focus = options.ignore = options.show_from = "";  // A bucket has no callers to match.
    const View view(profile_, options, ValueUse::kTime);
    std::map<std::pair<Index, int64_t>, Latency> latencies;
    for (const Stack& bucket : TimedBuckets(view)) {
      const int64_t own = thread_of_[profile_.samples[bucket.sample].labels];
      for (const int64_t thread : {kAllThreads, own}) {
        latencies[{graph_.node_of[bucket.frames.front()], thread}].Add(view, bucket);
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
  const View view_;  // Of the value that the page opens with.
  Graph graph_;      // A node is shown if any value shows it.
  std::vector<std::string> threads_;
  std::vector<Index> thread_of_;  // By label set.
  std::vector<Value> values_;
  size_t first_value_ = 0;
};

}  // namespace

std::string PageData(const Profile& profile, ReportOptions options) {
  options.granularity = Granularity::kFunctions;
  options.show_addresses = false;
  return Writer(profile, options).Write();
}

}  // namespace tally::pprof
