// --json
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/json_text.h"
#include "tools/pprof/report/reports.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

using Json = OrderedJson;

Json OrNull(std::optional<int64_t> number) { return number ? Json(*number) : Json(); }

void AddRow(std::string& out, const Json& row) { NextRow(out) += Dump(row); }

Json Summary(const View& view) {
  const ValueType& type = view.value_type();
  const Profile& profile = view.profile;
  Json summary = {
      {"version", 1},
      {"sample_type", type.name},
      {"unit", view.kind.unit},
      {"total", view.total},
      {"period_ns", static_cast<int64_t>(view.nanoseconds_per_sample)},
      {"total_calls", view.has_calls ? Json(view.total_calls) : Json()},
      {"lost", Json::object()},
  };
  for (const auto& [reason, count] : profile.lost) summary["lost"][reason] = count;
  if (view.is_comparison) summary["base_total"] = view.base_total;
  return summary;
}

}  // namespace

std::string JsonReport(const View& view) {
  const bool has_sites = view.has_calls && view.options.granularity < Granularity::kLines;
  const Graph graph(view, {.granularity = view.options.granularity,
                           .has_edges = true,
                           .lines = has_sites ? LineDetail::kLines : LineDetail::kNone,
                           .has_sites = has_sites});
  std::vector<std::string> names(graph.nodes.size());
  for (Index node = 0; node < names.size(); ++node) {
    if (graph.nodes[node].is_shown) names[node] = graph.Name(node);
  }

  std::string out = Dump(Summary(view));
  out.back() = ',';
  out += "\n\"functions\":[";
  const bool by_function = view.options.granularity == Granularity::kFunctions;
  std::vector<Index> ids(names.size());
  Index last_id = 0;
  for (const Index index : graph.Sorted(view.options.order, names)) {
    const Node& node = graph.nodes[index];
    const Frame& frame = view.frames[node.frame];
    const Function& function = view.FunctionOf(node.frame);
    const bool by_file = view.options.granularity == Granularity::kFiles;
    const bool by_line = view.options.granularity >= Granularity::kLines;
    Json row = {
        {"id", ids[index] = ++last_id},
        {"name", names[index]},
        {"full_name", by_file ? names[index] : function.full_name},
        {"file", view.profile.files[by_function ? function.file : frame.file]},
        {"line", by_line   ? frame.line
                 : by_file ? 0
                           : function.line},
        {"flat", node.flat},
        {"cum", node.cum},
        {"calls", OrNull(node.calls)},
    };
    if (view.is_comparison && node.calls) row["base_calls"] = node.base_calls;
    if (node.has_unknown_callers) row["calls_from_unknown"] = node.calls_from_unknown;
    if (view.options.own && view.has_calls) row["library_calls"] = node.hidden_calls;
    AddRow(out, row);
  }

  out += "],\n\"edges\":[";
  for (const Edge& edge : graph.edges) {
    const bool has_caller = edge.caller != kNone;
    AddRow(out, {
                    {"caller", has_caller ? Json(names[edge.caller]) : Json()},
                    {"callee", names[edge.callee]},
                    {"caller_id", has_caller ? Json(ids[edge.caller]) : Json()},
                    {"callee_id", ids[edge.callee]},
                    {"cum", edge.cum},
                    {"calls", OrNull(edge.calls)},
                });
  }
  out += "],\n\"call_sites\":[";
  for (const SiteFlow& site : graph.sites) {
    if (!site.calls) continue;
    AddRow(out, {{"caller_id", ids[site.caller]},
                 {"callee_id", ids[site.callee]},
                 {"file", view.profile.files[site.file]},
                 {"line", site.line},
                 {"calls", *site.calls}});
  }
  return out + "]}\n";
}

}  // namespace tally::pprof
