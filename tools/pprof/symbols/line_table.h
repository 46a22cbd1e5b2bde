// One unit's part of .debug_line, for DWARF 2 to 5.
//
// libdw has this too, but to name a file it first decodes and sorts every row of the unit, which
// is wasted on a report without lines. Here the rows wait until a line is asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/pprof/symbols/byte_cursor.h"
#include "tools/pprof/symbols/elf_file.h"

namespace tally::pprof {

// Damaged data gives no files or lines, never an error.
class LineTable {
 public:
  // The table is in `home` and tells of the code of `file`.
  // `offset` and `folder` are the unit's DW_AT_stmt_list and DW_AT_comp_dir.
  LineTable(const ElfFile& file, Elf* home, uint64_t offset, std::string_view folder);

  bool is_readable() const { return line_range_ != 0; }

  // Empty if there is no such file.
  const std::string& Path(uint64_t file);

  struct Row {
    uint64_t address;
    uint32_t file;
    int line;
  };
  std::optional<Row> Find(uint64_t address);

 private:
  struct File {
    std::string_view name;
    uint64_t folder = 0;
    std::optional<std::string> path{};
  };
  struct Sequence {
    AddressRange range;
    size_t first_row;
    size_t end_row;
  };

  void ReadOldFiles(ByteCursor& header);
  std::vector<File> ReadEntries(ByteCursor& header, int offset_bytes) const;
  void ReadRows();

  const ElfFile& file_;
  Elf* const home_;
  std::vector<File> folders_;
  std::vector<File> files_;
  const std::string_view unit_folder_;

  uint8_t instruction_bytes_ = 1;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 0;
  std::string_view operand_counts_;  // Of the standard opcodes, from 1.
  std::string_view program_;         // Emptied when it is read.
  std::vector<Row> rows_;
  std::vector<Sequence> sequences_;
};

}  // namespace tally::pprof
