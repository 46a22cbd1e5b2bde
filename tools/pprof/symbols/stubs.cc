#include "tools/pprof/symbols/stubs.h"

#include <map>

namespace tally::pprof {
namespace {

constexpr uint64_t kStubBytes = 16;
constexpr uint64_t kGuardedStubBytes = 24;  // On aarch64, with branch protection.
constexpr uint64_t kLargestHeaderBytes = 32;

// By the address of each slot that a stub jumps through, the index of its symbol.
std::map<uint64_t, int> ReadSlots(const ElfFile::Section& relocations) {
  Elf_Data* data = elf_getdata(relocations.handle, nullptr);
  std::map<uint64_t, int> slots;
  GElf_Rela relocation;
  for (int i = 0; gelf_getrela(data, i, &relocation) != nullptr; ++i) {
    const uint64_t type = GELF_R_TYPE(relocation.r_info);
    if (type == R_AARCH64_TLSDESC || type == R_X86_64_TLSDESC) continue;
    slots.emplace(relocation.r_offset, GELF_R_SYM(relocation.r_info));
  }
  return slots;
}

// The code that resolves thread-local variables may follow the stubs.
uint64_t EndOfStubs(const ElfFile& file, const GElf_Shdr& table) {
  const ElfFile::Section* dynamic = file.FindSection(".dynamic");
  Elf_Data* data = dynamic != nullptr ? elf_getdata(dynamic->handle, nullptr) : nullptr;
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr; ++i) {
    if (entry.d_tag == DT_TLSDESC_PLT && entry.d_un.d_ptr - table.sh_addr < table.sh_size) {
      return entry.d_un.d_ptr;
    }
  }
  return table.sh_addr + table.sh_size;
}

bool IsForAarch64(const ElfFile& file) {
  GElf_Ehdr header;
  return gelf_getehdr(file.elf(), &header) != nullptr && header.e_machine == EM_AARCH64;
}

}  // namespace

// After a header, the stubs are in the order of their slots.
std::vector<Stub> FindStubs(const ElfFile& file) {
  const ElfFile::Section* table = file.FindSection(".plt.sec");
  if (table == nullptr) table = file.FindSection(".plt");
  const ElfFile::Section* relocations = file.FindSection(".rela.plt");
  const ElfFile::Section* symbols = file.FindSection(".dynsym");
  if (table == nullptr || relocations == nullptr || symbols == nullptr) return {};

  const std::map<uint64_t, int> slots = ReadSlots(*relocations);
  const uint64_t bytes = EndOfStubs(file, table->header) - table->header.sh_addr;
  const bool is_guarded =
      IsForAarch64(file) && bytes == kLargestHeaderBytes + slots.size() * kGuardedStubBytes;
  const uint64_t stub_bytes = is_guarded ? kGuardedStubBytes : kStubBytes;
  const uint64_t header_bytes = bytes - slots.size() * stub_bytes;
  if (header_bytes > kLargestHeaderBytes) return {};

  std::vector<Stub> stubs;
  uint64_t address = table->header.sh_addr + header_bytes;
  for (const auto& [slot, index] : slots) {
    GElf_Sym symbol;
    const char* name = gelf_getsym(elf_getdata(symbols->handle, nullptr), index, &symbol) != nullptr
                           ? elf_strptr(file.elf(), symbols->header.sh_link, symbol.st_name)
                           : nullptr;
    if (name != nullptr && *name != '\0') stubs.push_back({{address, address + stub_bytes}, name});
    address += stub_bytes;
  }
  return stubs;
}

}  // namespace tally::pprof
