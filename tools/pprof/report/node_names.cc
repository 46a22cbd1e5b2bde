// The names of a graph's nodes.
#include <algorithm>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/instances.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/report/graph.h"

namespace tally::pprof {
namespace {

std::string FileName(const Profile& profile, Index file) {
  return file == 0 ? "??" : profile.files[file];
}

// Surrounds the name of a node's function with what the granularity adds.
std::string Decorate(const Graph& graph, const Node& node, std::string name) {
  const Profile& profile = graph.view.profile;
  const Frame& frame = graph.view.frames[node.frame];
  const uint64_t address = profile.locations[frame.location].address;
  if (node.is_inlined) name += " (inline)";
  switch (graph.shape.granularity) {
    case Granularity::kFunctions:
      break;
    case Granularity::kFileFunctions:
      name += " " + FileName(profile, frame.file);
      break;
    case Granularity::kFiles:
      return FileName(profile, frame.file);
    case Granularity::kLines:
      name += fmt::format(" {}:{}", FileName(profile, frame.file), frame.line);
      break;
    case Granularity::kAddresses:
      return fmt::format("{:016x} {} {}:{}", address, name, FileName(profile, frame.file),
                         frame.line);
  }
  return graph.view.options.show_addresses ? fmt::format("{} ({:016x})", name, address) : name;
}

std::string PlainName(const View& view, const Function& function) {
  const bool has_templates = view.options.keep_templates && Contains(function.full_name, "<");
  if (!has_templates) return function.name;
  return Contains(function.full_name, kBetweenFolded) ? function.full_name
                                                      : ShortName(function.full_name, true);
}

// Ways to tell a function from those that have the same name so far. Each gives nothing where it
// does not apply.
using Distinction = std::string (*)(const Profile&, const Function&);

std::string ByPlace(const Profile& profile, const Function& function) {
  if (function.file == 0) return "";
  return fmt::format("@{}{}", BaseName(profile.files[function.file]),
                     function.line == 0 ? "" : fmt::format(":{}", function.line));
}

std::string ByPath(const Profile& profile, const Function& function) {
  if (function.file == 0) return "";
  return fmt::format("@{}:{}", profile.files[function.file], function.line);
}

std::string ByAddress(const Profile&, const Function& function) {
  return function.address == 0 ? "" : fmt::format("@{:x}", function.address);
}

// Nodes that share a name, while they are told apart.
class Namesakes {
 public:
  Namesakes(const Graph& graph, const std::vector<Index>& nodes) : view_(graph.view) {
    for (const Index node : nodes) {
      const Function& function = view_.FunctionOf(graph.nodes[node].frame);
      members_.push_back({&function, PlainName(view_, function)});
    }
  }

  const std::string& Name(size_t member) const { return members_[member].name; }

  void AddSignatures() {
    std::vector<std::string_view> full_names;
    for (const Member& member : members_) full_names.push_back(member.function->full_name);
    if (std::ranges::count(full_names, full_names.front()) == std::ssize(full_names)) return;
    const std::vector<std::string> names =
        view_.options.keep_templates
            ? std::vector<std::string>(full_names.begin(), full_names.end())
            : NamesByDifference(full_names);
    for (size_t i = 0; i < members_.size(); ++i) {
      if (!members_[i].is_done) members_[i].name = names[i];
    }
    KeepUnique([](const Member& member) { return member.name; });
  }

  void Add(Distinction distinction) {
    KeepUnique([&](const Member& member) {
      const std::string suffix = distinction(view_.profile, *member.function);
      return suffix.empty() ? suffix : member.name + suffix;
    });
  }

  void AddNumbers() {
    std::unordered_map<std::string, int> counts;
    for (Member& member : members_) {
      if (!member.is_done) member.name += fmt::format("#{}", ++counts[member.name]);
    }
  }

 private:
  struct Member {
    const Function* function;
    std::string name;
    bool is_done = false;
  };

  template <typename Propose>
  void KeepUnique(Propose propose) {
    std::vector<std::string> names;
    std::unordered_map<std::string, int> uses;
    for (const Member& member : members_) {
      ++uses[names.emplace_back(member.is_done ? member.name : propose(member))];
    }
    for (size_t i = 0; i < members_.size(); ++i) {
      if (names[i].empty() || uses[names[i]] > 1) continue;
      members_[i].name = std::move(names[i]);
      members_[i].is_done = true;
    }
  }

  const View& view_;
  std::vector<Member> members_;
};

void TellApart(const Graph& graph, const std::vector<Index>& nodes,
               std::vector<std::string>& labels) {
  Namesakes namesakes(graph, nodes);
  // Scripts read the six columns of gperftools' table, which has name@address.
  if (graph.shape.separates_inlined && !graph.shape.has_edges && !graph.view.has_calls) {
    namesakes.Add(ByAddress);
  }
  namesakes.AddSignatures();
  for (const Distinction distinction : {ByPlace, ByPath, ByAddress}) namesakes.Add(distinction);
  namesakes.AddNumbers();
  for (size_t i = 0; i < nodes.size(); ++i) {
    labels[nodes[i]] = Decorate(graph, graph.nodes[nodes[i]], namesakes.Name(i));
  }
}

}  // namespace

std::string Graph::Name(Index node) const {
  return Decorate(*this, nodes[node], PlainName(view, view.FunctionOf(nodes[node].frame)));
}

std::vector<std::string> Graph::Labels() const {
  std::vector<std::string> labels(nodes.size());
  std::unordered_map<std::string, std::vector<Index>> by_name;
  for (Index node = 0; node < nodes.size(); ++node) {
    if (nodes[node].is_shown) by_name[labels[node] = Name(node)].push_back(node);
  }
  for (const auto& [name, namesakes] : by_name) {
    if (namesakes.size() > 1) TellApart(*this, namesakes, labels);
  }
  for (std::string& label : labels) label = Printable(label);
  return labels;
}

}  // namespace tally::pprof
