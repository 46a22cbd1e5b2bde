#include "tools/pprof/symbols/split_unit.h"

#include <dwarf.h>

#include <algorithm>

namespace tally::pprof {
namespace {

// DWARF 4 has GNU's forerunners of the standard attributes.
uint64_t BaseOffset(Dwarf_Die skeleton, unsigned standard, unsigned gnu) {
  Dwarf_Attribute value;
  Dwarf_Word offset = 0;
  dwarf_formudata(dwarf_attr(&skeleton, dwarf_hasattr(&skeleton, gnu) ? gnu : standard, &value),
                  &offset);
  return offset;
}

std::string_view AddressesOf(Dwarf_Die skeleton, const ElfFile& owner) {
  const std::string_view all = owner.DebugContent("addr");
  return all.substr(
      std::min<uint64_t>(all.size(), BaseOffset(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base)));
}

}  // namespace

uint64_t UnitId(Dwarf_CU* unit) {
  uint64_t id = 0;
  dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  return id;
}

std::unique_ptr<SplitUnit> SplitUnit::Open(Dwarf_Die skeleton, const ElfFile& owner,
                                           const SplitSections& sections) {
  std::unique_ptr<SplitUnit> split(new SplitUnit(skeleton, owner, sections));
  uint8_t type = 0;
  for (Dwarf_CU* unit = nullptr; dwarf_get_units(split->dwarf_.get(), unit, &unit, nullptr, &type,
                                                 &split->root_, nullptr) == 0;) {
    if (type != DW_UT_split_type && UnitId(unit) == UnitId(skeleton.cu)) return split;
  }
  return nullptr;
}

SplitUnit::SplitUnit(Dwarf_Die skeleton, const ElfFile& owner, const SplitSections& sections)
    : skeleton_(skeleton),
      is_big_endian_(owner.is_big_endian()),
      addresses_(AddressesOf(skeleton, owner)),
      dwarf_({{".debug_info", sections.info},
              {".debug_abbrev", sections.abbreviations},
              {".debug_str", sections.strings},
              {".debug_str_offsets", sections.string_offsets},
              {".debug_addr", addresses_}},
             is_big_endian_) {
  dwarf_cu_info(skeleton.cu, &version_, nullptr, nullptr, nullptr, nullptr, &address_bytes_,
                &offset_bytes_);
  dwarf_lowpc(&skeleton, &base_address_);
  if (version_ >= 5 && !sections.range_lists.empty()) {
    ranges_ = sections.range_lists;
    ranges_base_ = offset_bytes_ == 8 ? 20 : 12;  // After the header.
  } else {
    ranges_ = owner.DebugContent(version_ >= 5 ? "rnglists" : "ranges");
    ranges_base_ = BaseOffset(skeleton, DW_AT_rnglists_base, DW_AT_GNU_ranges_base);
  }
}

ByteCursor SplitUnit::At(std::string_view section, uint64_t offset) const {
  ByteCursor cursor(section, is_big_endian_);
  cursor.Bytes(offset);
  return cursor;
}

uint64_t SplitUnit::Address(uint64_t index) const {
  return At(addresses_, index * address_bytes_).Fixed(address_bytes_);
}

std::vector<AddressRange> SplitUnit::Ranges(Dwarf_Attribute attribute) const {
  // As a plain number: libdw would check an offset against a section that it does not have.
  const bool is_index = attribute.form == DW_FORM_rnglistx;
  attribute.code = DW_AT_const_value;
  attribute.form = is_index ? DW_FORM_udata : offset_bytes_ == 8 ? DW_FORM_data8 : DW_FORM_data4;
  Dwarf_Word number = 0;
  if (dwarf_formudata(&attribute, &number) != 0) return {};
  if (version_ < 5) return ReadPairs(At(ranges_, ranges_base_ + number));
  if (is_index) {
    number = ranges_base_ + At(ranges_, ranges_base_ + number * offset_bytes_).Fixed(offset_bytes_);
  }
  return ReadEntries(At(ranges_, number));
}

std::vector<AddressRange> SplitUnit::ReadPairs(ByteCursor list) const {
  const uint64_t sets_base = address_bytes_ == 4 ? UINT32_MAX : UINT64_MAX;
  std::vector<AddressRange> ranges;
  for (uint64_t base = base_address_;;) {
    const uint64_t begin = list.Fixed(address_bytes_), end = list.Fixed(address_bytes_);
    if (begin == 0 && end == 0) return ranges;
    if (begin == sets_base) {
      base = end;
    } else {
      ranges.push_back({base + begin, base + end});
    }
  }
}

std::vector<AddressRange> SplitUnit::ReadEntries(ByteCursor list) const {
  std::vector<AddressRange> ranges;
  const auto indexed = [&] { return Address(list.Leb128()); };
  const auto direct = [&] { return list.Fixed(address_bytes_); };
  const auto add_length = [&](uint64_t begin) { ranges.push_back({begin, begin + list.Leb128()}); };
  for (uint64_t base = base_address_;;) {
    switch (list.Byte()) {
      case DW_RLE_base_addressx:
        base = indexed();
        break;
      case DW_RLE_base_address:
        base = direct();
        break;
      case DW_RLE_offset_pair: {
        const AddressRange range{base + list.Leb128(), base + list.Leb128()};
        if (base != 0) ranges.push_back(range);  // Else the linker discarded that code.
        break;
      }
      case DW_RLE_startx_endx:
        ranges.push_back({indexed(), indexed()});
        break;
      case DW_RLE_start_end:
        ranges.push_back({direct(), direct()});
        break;
      case DW_RLE_startx_length:
        add_length(indexed());
        break;
      case DW_RLE_start_length:
        add_length(direct());
        break;
      default:
        return ranges;
    }
  }
}

}  // namespace tally::pprof
