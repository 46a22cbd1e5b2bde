// An ELF file, mapped for reading.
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
  // For one that is in memory. `path` only names it.
  static std::unique_ptr<ElfFile> FromImage(std::string path, std::string image);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  Elf* elf() const { return elf_; }
  const std::string& path() const { return path_; }
  std::string_view bytes() const { return bytes_; }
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
  // What the loader has added to the addresses, if code from that offset is mapped at `start`.
  std::optional<uint64_t> BiasOf(uint64_t start, uint64_t offset) const;
  bool IsCode(uint64_t address) const;
  // In debug data, linkers move the code that they discard to 0 or 1.
  bool IsKeptCode(uint64_t address) const { return address > 1 && IsCode(address); }
  // Whether a mapping of that size and offset could be one of this file's code.
  bool CouldMap(uint64_t offset, uint64_t size) const;

  // The function around `address`, from the unwind table, which stripping leaves in place.
  std::optional<AddressRange> UnwindRange(uint64_t address) const;

  struct Section {
    std::string_view Content() const;
    // Changes what this and libdw read. The bytes must outlive the file.
    void SetContent(std::string_view content) const;
    // NAME for .debug_NAME and .zdebug_NAME; else empty.
    std::string_view DebugName() const;

    Elf_Scn* handle;
    GElf_Shdr header;
    std::string_view name;
  };
  const std::vector<Section>& sections() const { return sections_; }
  // Null if the section is missing or has no content in this file.
  const Section* FindSection(std::string_view name) const;

  // Empty if there is no such section.
  std::string_view Content(std::string_view name) const;
  std::string_view DebugContent(std::string_view debug_name) const;

  // Readies the debug sections for libdw: decompresses those that are needed, and hides the rest.
  // Returns what is wrong with them, if anything.
  std::string PrepareDebugSections();

 private:
  explicit ElfFile(std::string path) : path_(std::move(path)) {}
  bool Read(Elf* elf);
  std::optional<int32_t> Int32At(uint64_t address) const;
  std::string Decompress(Section& section);

  const std::string path_;
  std::string image_;
  Elf* elf_ = nullptr;
  std::string_view bytes_;
  int type_ = ET_NONE;
  bool is_cut_off_ = false;
  std::string build_id_;
  std::vector<GElf_Phdr> loaded_;
  std::vector<GElf_Phdr> code_;
  std::optional<GElf_Phdr> unwind_table_;
  std::vector<Section> sections_;
  std::vector<std::unique_ptr<char[]>> decompressed_;
};

// The content of .debug_NAME in a file that libdw has opened.
std::string_view DebugSection(Elf* elf, std::string_view name);

std::string HexDigits(std::string_view bytes);

}  // namespace tally::pprof
