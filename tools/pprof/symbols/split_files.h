// Finds the units of split DWARF: in a package (.dwp), or each in a .dwo or object file.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "tools/pprof/symbols/debug_files.h"
#include "tools/pprof/symbols/split_unit.h"

namespace tally::pprof {

// The file that a skeleton names; null for any other unit.
const char* SplitFileName(Dwarf_Die root);

class SplitFiles {
 public:
  // `owner` has the skeletons. Both must outlive the object.
  SplitFiles(const DebugFiles& files, const ElfFile& owner) : files_(files), owner_(owner) {}

  // Null if it is not found, with a warning the first time. It must not outlive this object.
  std::unique_ptr<SplitUnit> Open(Dwarf_Die skeleton);

 private:
  const ElfFile* OpenFile(const std::string& path);
  void IndexPackage(const ElfFile& package);
  std::unique_ptr<SplitUnit> OpenIn(const ElfFile& file, Dwarf_Die skeleton) const;

  const DebugFiles& files_;
  const ElfFile& owner_;
  std::map<std::string, std::unique_ptr<ElfFile>> opened_;
  std::optional<std::unordered_map<uint64_t, SplitSections>> packaged_;  // By unit id.
  std::string package_path_;
  bool has_warned_ = false;
};

}  // namespace tally::pprof
