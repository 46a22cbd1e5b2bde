// The names of a graph's nodes.
#include <initializer_list>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/report/graph.h"

namespace tally::pprof {
namespace {

constexpr size_t kShortLength = 50;
constexpr size_t kReadableLength = 100;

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

// Ways to tell a function from its namesakes. Each gives nothing where it does not apply.
using Distinction = std::string (*)(const View&, const Function&);

template <int kTemplateDepth, size_t kMaxLength = kReadableLength>
std::string BySignature(const View& view, const Function& function) {
  if (view.options.keep_templates) return function.full_name;
  std::string name = CollapseTemplates(function.full_name, kTemplateDepth);
  return name.size() <= kMaxLength && name != function.name ? name : "";
}

std::string ByPlace(const View& view, const Function& function) {
  if (function.file == 0) return "";
  return fmt::format("{}@{}{}", PlainName(view, function),
                     BaseName(view.profile.files[function.file]),
                     function.line == 0 ? "" : fmt::format(":{}", function.line));
}

std::string ByPath(const View& view, const Function& function) {
  if (function.file == 0) return "";
  return fmt::format("{}@{}:{}", PlainName(view, function), view.profile.files[function.file],
                     function.line);
}

std::string ByAddress(const View& view, const Function& function) {
  if (function.address == 0) return "";
  return fmt::format("{}@{:x}", PlainName(view, function), function.address);
}

// Without calls, reports keep to gperftools' name@address.
const std::initializer_list<Distinction> kReadableFirst = {BySignature<1, kShortLength>,
                                                           BySignature<0>,
                                                           BySignature<1>,
                                                           BySignature<2>,
                                                           ByPlace,
                                                           ByPath,
                                                           ByAddress};
const std::initializer_list<Distinction> kAddressFirst = {
    ByAddress, ByPlace, BySignature<0>, BySignature<1>, BySignature<2>, ByPath};

void TellApart(const Graph& graph, std::vector<Index> namesakes, std::vector<std::string>& labels) {
  const bool keeps_classic_names = graph.shape.separates_inlined && !graph.view.has_calls;
  const std::vector<Index> all = namesakes;
  std::unordered_map<std::string, int> uses;
  std::unordered_map<Index, std::string> names;
  for (const Distinction distinction : keeps_classic_names ? kAddressFirst : kReadableFirst) {
    uses.clear();
    for (const Index node : all) {
      ++uses[names[node] = distinction(graph.view, graph.view.FunctionOf(graph.nodes[node].frame))];
    }
    std::erase_if(namesakes, [&](Index node) {
      const std::string& name = names[node];
      if (name.empty() || uses[name] > 1) return false;
      labels[node] = Decorate(graph, graph.nodes[node], name);
      return true;
    });
    if (namesakes.empty()) return;
  }
  int number = 0;
  for (const Index node : namesakes) {
    const Function& function = graph.view.FunctionOf(graph.nodes[node].frame);
    labels[node] = Decorate(graph, graph.nodes[node],
                            fmt::format("{}#{}", PlainName(graph.view, function), ++number));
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
  for (auto& [name, namesakes] : by_name) {
    if (namesakes.size() > 1) TellApart(*this, std::move(namesakes), labels);
  }
  for (std::string& label : labels) label = Printable(label);
  return labels;
}

}  // namespace tally::pprof
