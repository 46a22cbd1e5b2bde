// DWARF that libdw reads from pieces of other files.
//
// libdw takes whole ELF files. Before release 0.191 it cannot find a unit in a .dwp file, and none
// finds one in an object file that also has other debug data. So it is given a file of our making,
// whose sections are views of the right bytes.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <string_view>
#include <vector>

#include "tools/pprof/symbols/elf_file.h"

namespace tally::pprof {

class AssembledDwarf {
 public:
  struct Section {
    std::string_view name;
    std::string_view content;  // Must outlive the object. If empty, the section is left out.
  };
  AssembledDwarf(const std::vector<Section>& sections, bool is_big_endian);

  // Null if libdw refuses the sections.
  Dwarf* get() const { return dwarf_.get(); }

 private:
  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_{nullptr, dwarf_end};
};

}  // namespace tally::pprof
