#include "tools/pprof/symbols/split_files.h"

#include <dwarf.h>

#include <filesystem>
#include <utility>

#include "tools/pprof/base/error.h"
#include "tools/pprof/symbols/die_names.h"

namespace tally::pprof {
namespace {

SplitSections SectionsOf(const ElfFile& file) {
  return {file.DebugContent("info.dwo"), file.DebugContent("abbrev.dwo"),
          file.DebugContent("str.dwo"), file.DebugContent("str_offsets.dwo"),
          file.DebugContent("rnglists.dwo")};
}

// The section that a column of a package's index is about; null if it is of no use here.
std::string_view* SectionOfColumn(SplitSections& sections, uint64_t column, bool is_standard) {
  constexpr uint64_t kInfo = 1, kAbbreviations = 3, kStringOffsets = 6, kRangeLists = 8;
  if (column == kInfo) return &sections.info;
  if (column == kAbbreviations) return &sections.abbreviations;
  if (column == kStringOffsets) return &sections.string_offsets;
  return column == kRangeLists && is_standard ? &sections.range_lists : nullptr;
}

}  // namespace

const char* SplitFileName(Dwarf_Die root) {
  Dwarf_Attribute value;
  const bool is_gnu = dwarf_hasattr(&root, DW_AT_GNU_dwo_name) != 0;
  return dwarf_formstring(dwarf_attr(&root, is_gnu ? DW_AT_GNU_dwo_name : DW_AT_dwo_name, &value));
}

std::unique_ptr<SplitUnit> SplitFiles::Open(Dwarf_Die skeleton) {
  if (!packaged_) {
    packaged_.emplace();
    for (const std::string& path : files_.PackagePaths(owner_)) {
      if (const ElfFile* package = OpenFile(path)) IndexPackage(*package);
    }
  }
  if (const auto entry = packaged_->find(UnitId(skeleton.cu)); entry != packaged_->end()) {
    if (auto unit = SplitUnit::Open(skeleton, owner_, entry->second)) return unit;
  }
  const char* folder = StringAttribute(skeleton, DW_AT_comp_dir);
  const std::vector<std::string> paths =
      files_.UnitPaths(owner_, folder != nullptr ? folder : "", SplitFileName(skeleton));
  std::string unfit = package_path_;
  for (const std::string& path : paths) {
    const ElfFile* file = OpenFile(path);
    if (auto unit = file != nullptr ? OpenIn(*file, skeleton) : nullptr) return unit;
    if (std::error_code none; unfit.empty() && std::filesystem::exists(path, none)) unfit = path;
  }
  if (!std::exchange(has_warned_, true)) {
    Warn("{}, so {} lacks lines and inlined functions",
         unfit.empty() ? fmt::format("{} is missing, and there is no {}.dwp", paths.front(),
                                     files_.binary().path())
                       : unfit + " is damaged or of another build",
         files_.binary().path());
  }
  return nullptr;
}

const ElfFile* SplitFiles::OpenFile(const std::string& path) {
  std::error_code missing;
  const std::string real = std::filesystem::canonical(path, missing);
  if (missing) return nullptr;
  const auto [entry, is_new] = opened_.try_emplace(real);
  if (is_new) entry->second = ElfFile::Open(real);
  if (is_new && entry->second && !entry->second->PrepareDebugSections().empty()) {
    entry->second.reset();
  }
  return entry->second.get();
}

// The index is a hash table of unit ids and rows, and then each row's offsets and sizes. Version 2
// is GNU's, for DWARF 4.
void SplitFiles::IndexPackage(const ElfFile& package) {
  if (package.path() == package_path_) return;
  package_path_ = package.path();
  ByteCursor index(package.DebugContent("cu_index"), package.is_big_endian());
  const bool is_standard = index.Fixed(4) != 2;
  const uint64_t column_count = index.Fixed(4), row_count = index.Fixed(4), slots = index.Fixed(4);
  constexpr uint64_t kMaxColumns = 16;
  if (column_count > kMaxColumns) return;
  ByteCursor ids = index.Part(8 * slots), rows = index.Part(4 * slots);
  const ByteCursor all_columns = index.Part(4 * column_count);
  const ByteCursor all_offsets = index.Part(4 * column_count * row_count);
  const SplitSections whole = SectionsOf(package);
  while (!rows.empty()) {
    const uint64_t id = ids.Fixed(8), row = rows.Fixed(4);
    if (row == 0) continue;
    ByteCursor columns = all_columns, offsets = all_offsets, sizes = index;
    offsets.Bytes(4 * column_count * (row - 1));
    sizes.Bytes(4 * column_count * (row - 1));
    SplitSections sections = whole;
    while (!columns.empty()) {
      std::string_view* section = SectionOfColumn(sections, columns.Fixed(4), is_standard);
      const uint64_t offset = offsets.Fixed(4), size = sizes.Fixed(4);
      if (section != nullptr)
        *section = section->substr(std::min<uint64_t>(offset, section->size()), size);
    }
    packaged_->emplace(id, sections);
  }
}

// GCC gives each type unit a section of the same name, before that of the compilation unit.
std::unique_ptr<SplitUnit> SplitFiles::OpenIn(const ElfFile& file, Dwarf_Die skeleton) const {
  SplitSections sections = SectionsOf(file);
  for (auto section = file.sections().rbegin(); section != file.sections().rend(); ++section) {
    if (section->DebugName() != "info.dwo") continue;
    sections.info = section->Content();
    if (auto unit = SplitUnit::Open(skeleton, owner_, sections)) return unit;
  }
  return nullptr;
}

}  // namespace tally::pprof
