#include "tools/pprof/read/maps.h"

#include <algorithm>

#include "lib/format/notes.h"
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

// The end of the range that a line as in /proc/PID/maps begins with.
std::optional<uint64_t> MappedLimit(std::string_view line) {
  std::string_view range = TakeWord(line);
  return ParseHex(TakeUntil(range, '-')) ? ParseHex(range) : std::nullopt;
}

// What follows the last newline, without padding.
std::string_view UnfinishedLine(std::string_view text) {
  const std::string_view rest = text.substr(text.rfind('\n') + 1);
  return Trim(rest.substr(0, rest.find('\0')));
}

// Our own lists stand between two notes. Others' are copies of /proc/PID/maps, which goes by
// address, has more than code, and reaches the main stack.
bool AreMapsCutOff(std::string_view text, const Profile& profile) {
  const bool ends_inside_line = !UnfinishedLine(text).empty() && !Trim(text).ends_with(']');
  bool has_begun = false, has_data = false, has_stack = false;
  uint64_t reached = 0;
  while (!text.empty()) {
    const std::string_view line = Trim(TakeLine(text));
    if (line == kEndNote) return false;
    has_begun |= line == kBeginNote;
    const auto limit = MappedLimit(line);
    if (!limit) continue;
    reached = std::max(reached, *limit);
    has_data |= !ParseMapping(line);
    has_stack |= Contains(line, "[stack");
  }
  const auto is_beyond = [&](const Location& location) { return location.address >= reached; };
  return has_begun || ends_inside_line ||
         (has_data && !has_stack && std::ranges::any_of(profile.locations, is_beyond));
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

TextParts SplitAtMaps(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const TextParts parts{text.substr(0, text.size() - rest.size()), rest};
    const std::string_view line = Trim(TakeLine(rest));
    if (Contains(line, "@ ")) continue;  // Nearly all lines are such rows.
    if (line == "MAPPED_LIBRARIES:" || line == "--- Memory map: ---" || MappedLimit(line)) {
      return parts;
    }
  }
  if (!UnfinishedLine(text).empty()) Fail("the file is cut off: its last line has no end");
  return {text, {}};
}

bool AddressTable::ReadStack(std::string_view words, std::vector<Index>& stack) {
  stack.clear();
  for (auto word = TakeWord(words); !word.empty(); word = TakeWord(words)) {
    const auto address = ParseHex(word);
    if (!address) return false;
    stack.push_back(LocationOf(*address - 1));
  }
  return true;
}

void AddressTable::ReadMaps(std::string_view text) {
  if (AreMapsCutOff(text, profile_)) Fail("the file is cut off inside its list of mappings");
  std::vector<Mapping>& mappings = profile_.mappings;
  std::unordered_map<uint64_t, std::string> build_ids;
  while (!text.empty()) {
    std::string_view line = TakeLine(text);
    if (!Consume(line, "#")) {
      if (auto mapping = ParseMapping(line)) mappings.push_back(std::move(*mapping));
    } else if (!ReadNote(line, profile_)) {
      const std::string_view keyword = TakeWord(line);
      if (keyword == "time") {
        profile_.time_nanos = Parse<int64_t>(TakeWord(line)).value_or(0);
        profile_.duration_nanos = Parse<int64_t>(TakeWord(line)).value_or(0);
      }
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
