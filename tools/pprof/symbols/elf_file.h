// An ELF file, mapped for reading.
//
// Compressed debug sections are inflated here, by libdeflate. libdw would do it with zlib, which is
// much slower, and for most profiles inflating glibc's debug data is the largest part of the work.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/pprof/symbols/address_range.h"

namespace tally::pprof {

class ElfFile {
 public:
  // Null unless `path` is a regular file in ELF format.
  static std::unique_ptr<ElfFile> Open(const std::string& path);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  Elf* elf() const { return elf_; }
  const std::string& path() const { return path_; }
  const std::string& build_id() const { return build_id_; }
  bool is_position_independent() const { return type_ == ET_DYN; }
  bool is_runnable() const { return !code_.empty(); }
  bool is_big_endian() const { return bytes_[EI_DATA] == ELFDATA2MSB; }
  bool is_cut_off() const { return is_cut_off_; }

  // Whether its linker can give identical functions one copy of their code, which GNU ld cannot.
  bool MayHaveFoldedCode() const;
  bool IsLinkedByGold() const { return FindSection(".note.gnu.gold-version") != nullptr; }

  // The link-time address of the code at an offset in the file.
  std::optional<uint64_t> AddressOfOffset(uint64_t offset) const;
  bool IsCode(uint64_t address) const;
  // In debug data, linkers move the code that they discard to 0 or 1.
  bool IsKeptCode(uint64_t address) const { return address > 1 && IsCode(address); }
  // Whether a mapping of that size and offset could be one of this file's code.
  bool CouldMap(uint64_t offset, uint64_t size) const;

  // The function around `address`, from the unwind table, which stripping leaves in place.
  std::optional<AddressRange> UnwindRange(uint64_t address) const;

  struct Section {
    Elf_Scn* handle;
    GElf_Shdr header;
    std::string_view name;
  };
  const std::vector<Section>& sections() const { return sections_; }
  // Null if the section is missing or has no content in this file.
  const Section* FindSection(std::string_view name) const;

  // Readies the debug sections for libdw: inflates those that are needed, and hides the rest.
  void PrepareDebugSections();

  // The separate file with this one's debug data, by build id and then by .gnu_debuglink.
  std::unique_ptr<ElfFile> OpenDebugFile(const std::vector<std::string>& debug_roots) const;

 private:
  ElfFile(std::string path, int descriptor, Elf* elf);
  std::optional<int32_t> Int32At(uint64_t address) const;
  void Inflate(Section& section);

  const std::string path_;
  const int descriptor_;
  Elf* const elf_;
  std::string_view bytes_;
  int type_ = ET_NONE;
  bool is_cut_off_ = false;
  std::string build_id_;
  std::vector<GElf_Phdr> loaded_;
  std::vector<GElf_Phdr> code_;
  std::optional<GElf_Phdr> unwind_table_;
  std::vector<Section> sections_;
  std::vector<std::unique_ptr<char[]>> inflated_;
};

// The content of .debug_NAME in a file that libdw has opened.
std::string_view DebugSection(Elf* elf, std::string_view name);

// ROOT/.build-id/ab/cdef.debug
std::string BuildIdPath(const std::string& root, const std::string& build_id);

}  // namespace tally::pprof
