#include "tools/pprof/symbols/line_table.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <utility>

namespace tally::pprof {

LineTable::LineTable(const ElfFile& file, Elf* home, uint64_t offset, std::string_view folder)
    : file_(file), home_(home), unit_folder_(folder) {
  ByteCursor section(DebugSection(home, "line"), file.is_big_endian());
  section.Bytes(offset);
  const uint64_t short_length = section.Fixed(4);
  const int offset_bytes = short_length == UINT32_MAX ? 8 : 4;
  ByteCursor unit = section.Part(offset_bytes == 8 ? section.Fixed(8) : short_length);
  const uint64_t version = unit.Fixed(2);
  if (version < 2 || version > 5) return;
  if (version == 5) unit.Bytes(2);  // The sizes of addresses and segment selectors.
  ByteCursor header = unit.Part(unit.Fixed(offset_bytes));
  instruction_bytes_ = header.Byte();
  header.Bytes(version >= 4 ? 2 : 1);  // Operations in an instruction; the default of is_stmt.
  line_base_ = static_cast<int8_t>(header.Byte());
  line_range_ = header.Byte();
  operand_counts_ = header.Bytes(static_cast<uint8_t>(header.Byte() - 1));
  if (line_range_ != 0) program_ = unit.Bytes(UINT64_MAX);
  if (version < 5) {
    ReadOldFiles(header);
  } else {
    folders_ = ReadEntries(header, offset_bytes);
    files_ = ReadEntries(header, offset_bytes);
  }
}

// Before version 5, both lists count from 1.
void LineTable::ReadOldFiles(ByteCursor& header) {
  folders_.resize(1);
  files_.resize(1);
  for (auto name = header.String(); !name.empty(); name = header.String())
    folders_.push_back({name});
  for (auto name = header.String(); !name.empty(); name = header.String()) {
    files_.push_back({name, header.Leb128()});
    header.Leb128();  // The time.
    header.Leb128();  // The size.
  }
}

std::vector<LineTable::File> LineTable::ReadEntries(ByteCursor& header, int offset_bytes) const {
  std::vector<std::pair<uint64_t, uint64_t>> fields(header.Byte());
  for (auto& [content, form] : fields) {
    content = header.Leb128();
    form = header.Leb128();
  }
  const std::string_view line_strings = DebugSection(home_, "line_str");
  std::vector<File> entries;
  for (uint64_t left = header.Leb128(); left > 0 && !header.empty() && !fields.empty(); --left) {
    File& entry = entries.emplace_back();
    for (const auto& [content, form] : fields) {
      std::string_view text;
      uint64_t number = 0;
      switch (form) {
        case DW_FORM_string:
          text = header.String();
          break;
        case DW_FORM_line_strp:
        case DW_FORM_strp: {
          ByteCursor strings(form == DW_FORM_strp ? DebugSection(home_, "str") : line_strings,
                             false);
          strings.Bytes(header.Fixed(offset_bytes));
          text = strings.String();
          break;
        }
        case DW_FORM_udata:
          number = header.Leb128();
          break;
        case DW_FORM_data1:
        case DW_FORM_data2:
        case DW_FORM_data4:
        case DW_FORM_data8:
          number = header.Fixed(form == DW_FORM_data1 ? 1 : 2 << (form - DW_FORM_data2));
          break;
        case DW_FORM_data16:
        case DW_FORM_block:
          header.Bytes(form == DW_FORM_block ? header.Leb128() : 16);
          break;
        default:
          return {};
      }
      if (content == DW_LNCT_path) entry.name = text;
      if (content == DW_LNCT_directory_index) entry.folder = number;
    }
  }
  return entries;
}

const std::string& LineTable::Path(uint64_t index) {
  static const std::string kNoFile;
  if (index >= files_.size() || files_[index].name.empty()) return kNoFile;
  File& file = files_[index];
  if (!file.path) {
    // Folder 0 is the unit's own. With -fdebug-prefix-map, a relative one may begin with it.
    const std::string_view folder =
        file.folder > 0 && file.folder < folders_.size() ? folders_[file.folder].name : "";
    const std::filesystem::path base = folder.starts_with(unit_folder_) ? "" : unit_folder_;
    file.path = (base / folder / file.name).lexically_normal();
  }
  return *file.path;
}

void LineTable::ReadRows() {
  ByteCursor program(std::exchange(program_, {}), file_.is_big_endian());
  const size_t first_special = operand_counts_.size() + 1;
  const auto advance = [&](uint8_t opcode) {
    return (opcode - first_special) / line_range_ * instruction_bytes_;
  };
  const auto add_lines = [](int line, uint64_t lines) { return static_cast<int>(line + lines); };
  constexpr Row kStart{0, 1, 1};
  Row row = kStart;
  size_t first_row = 0;
  while (!program.empty()) {
    const uint8_t opcode = program.Byte();
    if (opcode >= first_special) {
      row.address += advance(opcode);
      row.line = add_lines(row.line, line_base_ + (opcode - first_special) % line_range_);
      rows_.push_back(row);
      continue;
    }
    switch (opcode) {
      case 0: {
        ByteCursor extended = program.Part(program.Leb128());
        const uint8_t kind = extended.Byte();
        if (kind == DW_LNE_set_address) row.address = extended.Fixed(8);
        if (kind != DW_LNE_end_sequence) break;
        if (first_row < rows_.size() && file_.IsKeptCode(rows_[first_row].address)) {
          sequences_.push_back({{rows_[first_row].address, row.address}, first_row, rows_.size()});
          first_row = rows_.size();
        }
        rows_.resize(first_row);
        row = kStart;
        break;
      }
      case DW_LNS_copy:
        rows_.push_back(row);
        break;
      case DW_LNS_advance_pc:
        row.address += program.Leb128() * instruction_bytes_;
        break;
      case DW_LNS_advance_line:
        row.line = add_lines(row.line, program.Leb128(true));
        break;
      case DW_LNS_set_file:
        row.file = program.Leb128();
        break;
      case DW_LNS_const_add_pc:
        row.address += advance(UINT8_MAX);
        break;
      case DW_LNS_fixed_advance_pc:
        row.address += program.Fixed(2);
        break;
      default:
        for (uint8_t left = operand_counts_[opcode - 1]; left > 0; --left) program.Leb128();
    }
  }
  SortByRange(sequences_);
}

std::optional<LineTable::Row> LineTable::Find(uint64_t address) {
  if (!program_.empty()) ReadRows();
  const Sequence* sequence = FindByRange(sequences_, address);
  if (sequence == nullptr) return std::nullopt;
  // Of several rows at one address, the last describes the instruction.
  return std::partition_point(rows_.begin() + sequence->first_row + 1,
                              rows_.begin() + sequence->end_row,
                              [&](const Row& row) { return row.address <= address; })[-1];
}

}  // namespace tally::pprof
