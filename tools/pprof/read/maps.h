// What the formats share: notes, mapping lines, and stacks of plain addresses.
#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tools/pprof/profile/profile.h"

namespace tally::pprof {

// Takes in a note on the version or on lost data, and says whether it was one.
bool ReadNote(std::string_view note, Profile& profile);

// An executable mapping, from a line as in /proc/PID/maps.
std::optional<Mapping> ParseMapping(std::string_view line);

// A text format's rows, and all from the mappings' title, or else their first line, onwards.
struct TextParts {
  std::string_view rows;
  std::string_view maps;
};
// Fails if the text ends inside a row, whose last address may then lack digits.
TextParts SplitAtMaps(std::string_view text);

// Gives each distinct address of a profile one location.
class AddressTable {
 public:
  explicit AddressTable(Profile& profile) : profile_(profile) {}

  Index LocationOf(uint64_t address) {
    const auto [entry, is_new] = locations_.try_emplace(address, profile_.locations.size());
    if (is_new) profile_.AddLocation({.address = address});
    return entry->second;
  }

  // Fills `stack` from return addresses in hexadecimal. False if a word is not one.
  bool ReadStack(std::string_view words, std::vector<Index>& stack);

  // Reads the mappings and `#` notes that end a file, and places the locations in them. Fails
  // wherever it can tell that they are cut off.
  void ReadMaps(std::string_view text);

 private:
  void NameRow(uint64_t address, std::string_view name);

  Profile& profile_;
  std::unordered_map<uint64_t, Index> locations_;
};

}  // namespace tally::pprof
