#include "tools/pprof/profile/profile.h"

#include <algorithm>

#include "tools/pprof/base/error.h"
#include "tools/pprof/profile/limits.h"

namespace tally::pprof {

std::optional<Index> Profile::FindType(std::string_view name) const {
  for (Index i = 0; i < types.size(); ++i) {
    if (types[i].name == name) return i;
  }
  return std::nullopt;
}

std::optional<Index> Profile::CallsType() const {
  const auto type = FindType(kCallsType);
  return type && KindOf(types[*type]).topic == Topic::kCalls ? type : std::nullopt;
}

bool Profile::HasCalls() const {
  const auto is_call = [](const Sample& sample) { return sample.kind != SampleKind::kStack; };
  return CallsType() && std::ranges::any_of(samples, is_call);
}

std::string Profile::TypeNames() const {
  std::string names;
  for (const ValueType& type : types) names += (names.empty() ? "" : ", ") + type.name;
  return names;
}

double Profile::Total(Index type) const {
  double total = 0;
  for (size_t sample = 0; sample < samples.size(); ++sample) total += Value(sample, type);
  return total;
}

bool Profile::IsHeap() const {
  return std::ranges::any_of(types, [](auto& type) { return KindOf(type).topic == Topic::kHeap; });
}

std::string_view Profile::Program() const {
  return mappings.empty() ? std::string_view() : mappings.front().file;
}

std::string_view Profile::LabelText(Index label_set, std::string_view key) const {
  for (const Label& label : label_sets[label_set]) {
    if (label.key == key) return label.text;
  }
  return {};
}

Sample& Profile::AddSample(std::span<const Index> stack, std::span<const int64_t> sample_values) {
  if (stack.size() > kMaxStackDepth) Fail("a stack has more than {} frames", kMaxStackDepth);
  samples.push_back({.first = stacks.size(), .depth = static_cast<Index>(stack.size())});
  stacks.insert(stacks.end(), stack.begin(), stack.end());
  values.insert(values.end(), sample_values.begin(), sample_values.end());
  return samples.back();
}

Index Profile::AddFunction(Function function) {
  functions.push_back(std::move(function));
  return functions.size() - 1;
}

Index Profile::AddLocation(Location location) {
  locations.push_back(std::move(location));
  return locations.size() - 1;
}

Index Profile::AddFile(const std::string& path) {
  const auto [entry, is_new] = file_index_.try_emplace(path, files.size());
  if (is_new) files.push_back(path);
  return entry->second;
}

Index Profile::AddLabels(const std::vector<Label>& labels) {
  std::string key;
  for (const Label& label : labels) {
    key += fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}", '\0', label.key, label.text, label.number,
                       label.unit);
  }
  const auto [entry, is_new] = label_index_.try_emplace(std::move(key), label_sets.size());
  if (is_new) label_sets.push_back(labels);
  return entry->second;
}

void Profile::AddSpareRows() {
  const auto add = [&](std::string_view name) {
    const auto known = std::ranges::find(functions, name, &Function::name) - functions.begin();
    if (known == std::ssize(functions)) AddFunction({std::string(name), std::string(name), ""});
    return AddLocation({.lines = {{static_cast<Index>(known)}}});
  };
  outside_row = add(kOutsideRow);
  shared_row = add(kSharedRow);
}

void Profile::CheckLimits() const {
  for (Index type = 0; type < types.size(); ++type) {
    int64_t room = kMaxTotal - 1;
    for (size_t sample = 0; sample < samples.size(); ++sample) {
      const int64_t value = Value(sample, type);
      if (value > room || value < -room) Fail("the {} values add up to 2^62", types[type].name);
      room -= std::abs(value);
    }
  }
  size_t frames = 0;
  for (const Index location : stacks) frames += locations[location].lines.size();
  if (frames > kMaxFrames) Fail("the stacks have more than {} frames in all", kMaxFrames);
}

MappingIndex::MappingIndex(const std::vector<Mapping>& mappings) {
  for (Index i = 0; i < mappings.size(); ++i) {
    by_start_.try_emplace(mappings[i].start, Range{mappings[i].limit, i});
  }
}

Index MappingIndex::Find(uint64_t address) const {
  auto entry = by_start_.upper_bound(address);
  if (entry == by_start_.begin()) return kNone;
  --entry;
  return address < entry->second.limit ? entry->second.mapping : kNone;
}

}  // namespace tally::pprof
