// Module's variables, which name locks.
#include <fmt/core.h>

#include <algorithm>

#include "tools/pprof/profile/names.h"
#include "tools/pprof/symbols/module.h"

namespace tally::pprof {
namespace {

void ListVariables(const ElfFile& file, std::string_view table, std::vector<Symbol>& variables) {
  const ElfFile::Section* section = file.FindSection(table);
  Elf_Data* data = section != nullptr ? elf_getdata(section->handle, nullptr) : nullptr;
  GElf_Sym symbol;
  for (int i = 1; data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size == 0 ||
        symbol.st_shndx == SHN_UNDEF)
      continue;
    if (const char* name = elf_strptr(file.elf(), section->header.sh_link, symbol.st_name)) {
      variables.push_back({{symbol.st_value, symbol.st_value + symbol.st_size}, name, nullptr, 0});
    }
  }
}

}  // namespace

std::string Module::VariableAt(uint64_t address) {
  if (!variables_) {
    symbols();  // It opens the debug file.
    variables_.emplace();
    if (debug_file_) ListVariables(*debug_file_, ".symtab", *variables_);
    for (const char* table : {".symtab", ".dynsym"}) ListVariables(*file_, table, *variables_);
    std::ranges::stable_sort(*variables_, {}, [](const Symbol& each) { return each.range.begin; });
  }
  const Symbol* variable = FindByRange(*variables_, address);
  if (variable == nullptr) return "";
  const std::string name = Demangle(variable->name);
  return address == variable->range.begin
             ? name
             : fmt::format("{}+{}", name, address - variable->range.begin);
}

}  // namespace tally::pprof
