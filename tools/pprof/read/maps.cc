#include "tools/pprof/read/maps.h"

#include <algorithm>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/limits.h"

namespace tally::pprof {
namespace {

bool CouldBeProgram(const Mapping& mapping) {
  const std::string_view name = BaseName(mapping.file);
  return !name.empty() && !name.starts_with('[') && !name.ends_with(".so") &&
         !Contains(name, ".so.");
}

}  // namespace

bool ReadNote(std::string_view note, Profile& profile) {
  const std::string_view keyword = TakeWord(note);
  const auto number = Parse<int64_t>(TakeWord(note));
  if (!number || *number < 0) return false;
  if (keyword == "tallyprof") {
    if (*number <= kFormatVersion) return true;
    Fail("it has tallyprof format version {}, and this pprof reads up to version {}", *number,
         kFormatVersion);
  }
  if (keyword != "lost") return false;
  int64_t& lost = profile.lost[std::string(Trim(note))];
  lost += std::min(*number, INT64_MAX - lost);
  return true;
}

std::optional<Mapping> ParseMapping(std::string_view line) {
  std::string_view range = TakeWord(line);
  const auto start = ParseHex(TakeUntil(range, '-'));
  const auto limit = ParseHex(range);
  const std::string_view permissions = TakeWord(line);
  const auto offset = ParseHex(TakeWord(line));
  if (!start || !limit || !offset || permissions.size() != 4 || permissions[2] != 'x') return {};
  TakeWord(line);  // The device.
  TakeWord(line);  // The inode.
  std::string_view file = Trim(line);
  constexpr std::string_view kDeleted = " (deleted)";
  if (file.ends_with(kDeleted)) file.remove_suffix(kDeleted.size());
  return Mapping{*start, *limit, *offset, std::string(file), ""};
}

void AddressTable::ReadMaps(std::string_view text) {
  std::vector<Mapping>& mappings = profile_.mappings;
  std::unordered_map<uint64_t, std::string> build_ids;
  while (!text.empty()) {
    std::string_view line = TakeLine(text);
    if (!Consume(line, "#")) {
      if (auto mapping = ParseMapping(line)) mappings.push_back(std::move(*mapping));
    } else if (!ReadNote(line, profile_)) {
      const std::string_view keyword = TakeWord(line);
      const auto address = ParseHex(TakeWord(line));
      if (address && keyword == "build_id") build_ids[*address] = Lower(Trim(line));
      if (address && keyword == "row") NameRow(*address, Trim(line));
    }
  }
  for (Mapping& mapping : mappings) mapping.build_id = build_ids[mapping.start];
  const auto program = std::find_if(mappings.begin(), mappings.end(), CouldBeProgram);
  if (program != mappings.end()) std::rotate(mappings.begin(), program, program + 1);

  const MappingIndex index(mappings);
  for (Location& location : profile_.locations) {
    if (location.lines.empty()) location.mapping = index.Find(location.address);
  }
}

void AddressTable::NameRow(uint64_t address, std::string_view name) {
  Function row;
  row.name = row.full_name = name;
  const Index function = profile_.AddFunction(std::move(row));
  // Where the address stood as a return address, it has been lessened by one.
  const auto entry = locations_.find(profile_.IsHeap() ? address - 1 : address);
  if (entry != locations_.end()) profile_.locations[entry->second].lines = {{function}};
}

}  // namespace tally::pprof
