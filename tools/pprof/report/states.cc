#include "tools/pprof/report/states.h"

#include <algorithm>

#include "lib/base/thread_state.h"
#include "lib/format/proto_fields.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/units.h"

namespace tally::pprof {
namespace {

constexpr size_t kStateCount = std::size(kStateNames);

// For a heading, and for typing.
std::string_view ShortStateName(size_t state) {
  return state == static_cast<size_t>(ThreadState::kWaitingForCore) ? "core" : kStateNames[state];
}

}  // namespace

std::vector<Index> StatesOfLabels(const Profile& profile) {
  std::vector<Index> states(profile.label_sets.size());
  for (Index set = 0; set < states.size(); ++set) {
    const auto* name = std::ranges::find(kStateNames, profile.LabelText(set, proto::kStateLabel));
    states[set] = (name - kStateNames) % kStateCount;
  }
  return states;
}

std::string StateNamed(std::string_view text) {
  const std::string wanted = Lower(Trim(text)) == "io" ? "i/o" : Lower(Trim(text));
  for (size_t state = 0; state < kStateCount; ++state) {
    const std::string_view name = kStateNames[state];
    if (wanted == Lower(name) || wanted == ShortStateName(state)) return std::string(name);
  }
  Fail("--state needs running, core, lock, io, sleep or other, not '{}'", text);
}

void RequireStates(const Profile& profile) {
  if (std::ranges::max(StatesOfLabels(profile)) == 0 && !profile.samples.empty()) {
    Fail("the profile has no states: record it with `tallyprof --wall`, or CPUPROFILE_WALL=1");
  }
}

std::string StatesReport(const View& view) {
  RequireStates(view.profile);
  const std::vector<Index> states = StatesOfLabels(view.profile);
  const Graph whole(view, {.granularity = view.options.granularity});
  const std::vector<Part> parts = view.Split(states, kStateCount);
  std::vector<Graph> graphs;
  graphs.reserve(parts.size());
  for (const Part& part : parts) graphs.emplace_back(whole, part);

  std::string out = fmt::format("{:>9}", Printable(view.value_type().name));
  for (size_t state = 1; state < kStateCount; ++state)
    out += fmt::format(" {:>8}", ShortStateName(state));
  out += "  name\n";
  const auto add_row = [&](int64_t total, const auto& value_in, std::string_view name) {
    out += fmt::format("{:>9}", Scaled(view, total));
    for (size_t state = 1; state < kStateCount; ++state) {
      out += fmt::format(" {:>8}", value_in(state) != 0 ? Scaled(view, value_in(state)) : ".");
    }
    out += fmt::format("  {}\n", name);
  };
  add_row(
      view.selected, [&](size_t state) { return parts[state].selected; }, "[all threads]");
  const std::vector<std::string> labels = whole.Labels();
  std::vector<Index> rows = whole.Sorted(Order::kCumulative, labels);
  std::erase_if(rows, [&](Index node) { return whole.nodes[node].cum == 0; });
  if (const int64_t most = view.options.node_count.value_or(0); most > 0) {
    rows.resize(std::min<size_t>(rows.size(), most));
  }
  for (const Index node : rows) {
    add_row(
        whole.nodes[node].cum, [&](size_t state) { return graphs[state].nodes[node].cum; },
        labels[node]);
  }
  return out;
}

}  // namespace tally::pprof
