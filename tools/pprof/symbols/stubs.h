// The stubs in a file's procedure linkage table (PLT), which have no symbols of their own.
#pragma once

#include <string>
#include <vector>

#include "tools/pprof/symbols/elf_file.h"

namespace tally::pprof {

struct Stub {
  AddressRange range;
  std::string target;  // The symbol that it jumps to.
};

// Empty if the table has a layout that is not known.
std::vector<Stub> FindStubs(const ElfFile& file);

}  // namespace tally::pprof
