// --callgrind
//
// The format has no way to say that a count is unknown, and its readers take a call with the
// count 0 for no call. So a call that was only sampled gets the least that is certain, 1. Without
// any counts it gets its samples, as from gperftools.
#include <algorithm>
#include <map>
#include <tuple>

#include "tools/pprof/base/error.h"
#include "tools/pprof/report/graph.h"
#include "tools/pprof/report/reports.h"

namespace tally::pprof {
namespace {

// Spells a name out once, and by its number after that.
class Abbreviator {
 public:
  std::string operator()(const std::string& name) {
    if (name.size() <= 3 && !name.starts_with('(')) return name;
    const auto [entry, is_new] = numbers_.try_emplace(name, numbers_.size() + 1);
    return fmt::format("({}){}", entry->second, is_new ? " " + name : "");
  }

 private:
  std::unordered_map<std::string, size_t> numbers_;
};

class CallgrindWriter {
 public:
  explicit CallgrindWriter(const View& view)
      : view_(view),
        graph_(view, {.has_edges = true,
                      .lines = LineDetail::kLines,
                      .has_sites = true,
                      .follows_counts = true}) {
    const std::vector<std::string> labels = graph_.Labels();
    for (Index node = 0; node < labels.size(); ++node) {
      const Function& function = view.FunctionOf(graph_.nodes[node].frame);
      places_.push_back({function.file == 0 ? "??" : Printable(view.profile.files[function.file]),
                         labels[node], std::max(0, function.line)});
    }
    root_ = places_.size();
    places_.push_back({"??", "(root)", 0});
    places_.push_back({"??", "(unknown caller)", 0});
  }

  std::string Write() {
    std::map<std::pair<Index, Index>, std::vector<const SiteFlow*>> sites;
    for (const SiteFlow& site : graph_.sites) sites[{site.caller, site.callee}].push_back(&site);
    std::vector<int64_t> placed(graph_.nodes.size());  // By callee.
    for (const auto& [ends, of_edge] : sites) placed[ends.second] += AddEdge(of_edge);
    std::vector<Flow> without_caller(graph_.nodes.size());
    for (const Edge& edge : graph_.edges) {
      if (edge.caller == kNone) without_caller[edge.callee] = edge;
    }
    for (Index node = 0; node < graph_.nodes.size(); ++node) {
      if (graph_.nodes[node].is_shown)
        AddCallsWithoutCaller(node, without_caller[node], placed[node]);
    }
    for (const LineCost& line : graph_.lines) {
      const Frame& frame = view_.frames[line.frame];
      if (line.flat != 0)
        blocks_.push_back(
            {line.node, LineIn(line.node, frame.file, frame.line), kNone, 0, line.flat});
    }
    std::stable_sort(blocks_.begin(), blocks_.end(), [&](const Block& a, const Block& b) {
      return std::tie(places_[a.node].file, a.line) < std::tie(places_[b.node].file, b.line);
    });

    Abbreviator files, names;
    std::string out = "events: Hits\n";
    for (const Block& block : blocks_) {
      out += "\nfl=" + files(places_[block.node].file);
      out += "\nfn=" + names(places_[block.node].name) + "\n";
      if (block.callee != kNone) {
        const Place& callee = places_[block.callee];
        out += fmt::format("cfl={}\ncfn={}\ncalls={} {}\n", files(callee.file), names(callee.name),
                           block.count, callee.line);
      }
      out += fmt::format("{} {}\n", block.line, block.cost);
    }
    return out;
  }

 private:
  struct Place {
    std::string file;
    std::string name;
    int line;
  };
  struct Block {
    Index node;
    int line;
    Index callee;  // kNone for the function's own cost.
    int64_t count;
    int64_t cost;
  };

  int LineIn(Index node, Index file, int line) const {
    const Function& function = view_.FunctionOf(graph_.nodes[node].frame);
    return std::max(0, file == function.file ? line : function.line);
  }

  // Returns how many calls it has written.
  int64_t AddEdge(std::span<const SiteFlow* const> sites) {
    const auto block = [&](const SiteFlow& site, int64_t count) {
      return Block{site.caller, LineIn(site.caller, site.file, site.line), site.callee, count,
                   site.cum};
    };
    std::vector<Block> counted, sampled;
    int64_t written = 0;
    for (const SiteFlow* site : sites) {
      if (!view_.has_calls) {
        blocks_.push_back(block(*site, std::max<int64_t>(1, std::abs(site->cum))));
      } else if (site->calls.value_or(0) != 0) {
        counted.push_back(block(*site, std::abs(*site->calls)));
        written += *site->calls;
      } else if (site->cum != 0) {
        sampled.push_back(block(*site, 1));
      }
    }
    // A value needs a count. On an edge that has some, it joins those whose line is not known, or
    // else the nearest.
    for (const Block& lone : sampled) {
      if (counted.empty()) {
        blocks_.push_back(lone);
        ++written;
        continue;
      }
      const auto distance = [&](const Block& to) {
        return to.line == 0 ? 0 : std::abs(int64_t{to.line} - lone.line);
      };
      std::ranges::min_element(counted, {}, distance)->cost += lone.cost;
    }
    blocks_.insert(blocks_.end(), counted.begin(), counted.end());
    return written;
  }

  // The unknown caller gets all that no other has, also the calls of those that a filter left out,
  // so that the callee's total stays exact.
  void AddCallsWithoutCaller(Index callee, const Flow& flow, int64_t placed) {
    const Node& node = graph_.nodes[callee];
    const int64_t as_root = flow.calls.value_or(0) - node.calls_from_unknown;
    int64_t unknown = node.calls ? *node.calls - as_root - placed : 0;
    if (!node.has_unknown_callers && (unknown < 0 || !view_.SelectsStacks())) unknown = 0;
    int64_t cost = flow.cum;
    if (as_root != 0 || (unknown == 0 && cost != 0)) {
      blocks_.push_back(
          {root_, 0, callee, std::max<int64_t>(1, std::abs(as_root)), std::exchange(cost, 0)});
    }
    if (unknown != 0) blocks_.push_back({root_ + 1, 0, callee, std::abs(unknown), cost});
  }

  const View& view_;
  const Graph graph_;
  std::vector<Place> places_;  // By node, then the root and the unknown caller.
  Index root_;
  std::vector<Block> blocks_;
};

}  // namespace

std::string CallgrindReport(const View& view) { return CallgrindWriter(view).Write(); }

}  // namespace tally::pprof
