// Finds the files in which a program or library has its debug data.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tools/pprof/symbols/elf_file.h"

namespace tally::pprof {

// Refers to the binary, which must outlive it.
class DebugFiles {
 public:
  // `roots` are folders such as /usr/lib/debug.
  DebugFiles(const ElfFile& binary, std::vector<std::string> roots)
      : binary_(binary), roots_(std::move(roots)) {}

  const ElfFile& binary() const { return binary_; }

  // What was stripped from the binary: by build id, by .gnu_debuglink, and then from debuginfod.
  // Warns if there is only one that cannot be used.
  std::unique_ptr<ElfFile> OpenSeparate() const;

  // The symbols that Fedora leaves in .gnu_debugdata. Warns if they are damaged.
  std::unique_ptr<ElfFile> OpenMini() const;

  // dwz moves what several binaries share to a file of its own. `owner` has the rest.
  struct Shared {
    std::string name;  // Empty if there is no such file.
    std::unique_ptr<ElfFile> file{};
  };
  Shared OpenShared(const ElfFile& owner) const;

  // Where the .dwp file of split DWARF may be, and the file of one unit. `owner` has the skeletons,
  // which give `name` and the compiler's `folder`.
  std::vector<std::string> PackagePaths(const ElfFile& owner) const;
  std::vector<std::string> UnitPaths(const ElfFile& owner, std::string_view folder,
                                     std::string_view name) const;

 private:
  std::vector<std::string> ByBuildId(const std::string& build_id, std::string_view ending) const;

  const ElfFile& binary_;
  const std::vector<std::string> roots_;
};

}  // namespace tally::pprof
