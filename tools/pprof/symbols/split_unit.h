// One unit of split DWARF: its entries are in another file than its skeleton, addresses and lines.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <string_view>
#include <vector>

#include "tools/pprof/symbols/address_range.h"
#include "tools/pprof/symbols/assembled_dwarf.h"
#include "tools/pprof/symbols/byte_cursor.h"

namespace tally::pprof {

// A unit's parts of the sections that end in .dwo.
struct SplitSections {
  std::string_view info{};
  std::string_view abbreviations{};
  std::string_view strings{};
  std::string_view string_offsets{};
  std::string_view range_lists{};
};

class SplitUnit {
 public:
  // Null unless the sections hold the skeleton's unit, of the same build. `owner` has the skeleton.
  // It and the sections must outlive the result.
  static std::unique_ptr<SplitUnit> Open(Dwarf_Die skeleton, const ElfFile& owner,
                                         const SplitSections& sections);

  Dwarf_Die root() const { return root_; }
  Dwarf_CU* skeleton() const { return skeleton_.cu; }

  // What DW_AT_ranges of one of its entries lists. libdw cannot tell, as it knows no skeleton.
  std::vector<AddressRange> Ranges(Dwarf_Attribute attribute) const;

 private:
  SplitUnit(Dwarf_Die skeleton, const ElfFile& owner, const SplitSections& sections);
  ByteCursor At(std::string_view section, uint64_t offset) const;
  uint64_t Address(uint64_t index) const;
  std::vector<AddressRange> ReadPairs(ByteCursor list) const;
  std::vector<AddressRange> ReadEntries(ByteCursor list) const;

  const Dwarf_Die skeleton_;
  const bool is_big_endian_;
  const std::string_view addresses_;
  const AssembledDwarf dwarf_;
  Dwarf_Die root_{};
  Dwarf_Half version_ = 0;
  uint8_t address_bytes_ = 0;
  uint8_t offset_bytes_ = 0;
  Dwarf_Addr base_address_ = 0;
  std::string_view ranges_;
  uint64_t ranges_base_ = 0;
};

// What a skeleton and its unit have in common.
uint64_t UnitId(Dwarf_CU* unit);

}  // namespace tally::pprof
