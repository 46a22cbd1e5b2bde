// Finds the instructions that call a function or take its address, for x86-64 and aarch64.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "tools/pprof/symbols/address_range.h"
#include "tools/pprof/symbols/elf_file.h"

namespace tally::pprof {

// By the start of each function, the address of one such instruction outside it, if there is any.
// Reads all of the file's code. `functions` must be sorted.
std::unordered_map<uint64_t, uint64_t> FindReferences(const ElfFile& file,
                                                      const std::vector<AddressRange>& functions);

}  // namespace tally::pprof
