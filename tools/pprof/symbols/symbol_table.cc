#include "tools/pprof/symbols/symbol_table.h"

#include <algorithm>
#include <cstring>

#include "tools/pprof/profile/names.h"
#include "tools/pprof/symbols/stubs.h"

namespace tally::pprof {
namespace {

constexpr uint8_t kRankWithoutSize = 128;

// Prefers malloc to __libc_malloc, and a symbol with a size to a mere label.
uint8_t Rank(const GElf_Sym& symbol, const char* name) {
  const size_t underscores = IsMangled({name, 2}) ? 0 : std::min<size_t>(std::strspn(name, "_"), 3);
  return (symbol.st_size == 0 ? kRankWithoutSize : 0) + underscores * 2 +
         (GELF_ST_BIND(symbol.st_info) == STB_LOCAL);
}

}  // namespace

SymbolTable::SymbolTable(const ElfFile& file, const ElfFile& full) {
  Read(full, ".symtab");
  Read(file, ".dynsym");
  ReadStubs(file);
  std::sort(symbols_.begin(), symbols_.end(), [](const Symbol& a, const Symbol& b) {
    if (a.range.begin != b.range.begin) return a.range.begin < b.range.begin;
    return a.rank != b.rank ? a.rank < b.rank : std::strcmp(a.name, b.name) < 0;
  });
  // Keep one of each set of aliases, and no label that lies inside a function.
  uint64_t covered = 0;
  std::optional<uint64_t> previous;
  std::erase_if(symbols_, [&](const Symbol& symbol) {
    const bool has_size = symbol.rank < kRankWithoutSize;
    if (symbol.range.begin == previous && has_size) aliases_.push_back(symbol);
    if (symbol.range.begin == previous || (!has_size && symbol.range.begin < covered)) return true;
    previous = symbol.range.begin;
    if (has_size) covered = symbol.range.end;
    return false;
  });
  for (size_t i = 0; i + 1 < symbols_.size(); ++i) {
    AddressRange& range = symbols_[i].range;
    range.end = std::min(range.end, symbols_[i + 1].range.begin);
  }
}

void SymbolTable::Read(const ElfFile& file, std::string_view section_name) {
  const ElfFile::Section* section = file.FindSection(section_name);
  Elf_Data* data = section != nullptr ? elf_getdata(section->handle, nullptr) : nullptr;
  const bool is_dynamic = section_name == ".dynsym";
  const char* source = nullptr;
  GElf_Sym symbol;
  for (int i = 1; data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE && type != STT_FILE)
      continue;
    const char* name = elf_strptr(file.elf(), section->header.sh_link, symbol.st_name);
    if (name == nullptr) continue;
    if (type == STT_FILE) {
      // bfd lists the symbols that it made local after a file without a name.
      source = *name == '\0' ? nullptr : made_names_.emplace_back(name).c_str();
      continue;
    }
    if (*name == '\0' || *name == '$' || symbol.st_value == 0) continue;  // $x marks Arm code.
    if (symbol.st_shndx == SHN_UNDEF) {
      if (is_dynamic) imports_[symbol.st_value] = name;
      continue;
    }
    if (symbol.st_shndx > file.sections().size()) continue;
    const GElf_Shdr& home = file.sections()[symbol.st_shndx - 1].header;
    if ((home.sh_flags & SHF_EXECINSTR) == 0) continue;
    if (is_dynamic) exports_.emplace_back(name, symbol.st_value);
    const bool is_static = GELF_ST_BIND(symbol.st_info) == STB_LOCAL &&
                           GELF_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT;
    const uint64_t end =
        symbol.st_size != 0 ? symbol.st_value + symbol.st_size : home.sh_addr + home.sh_size;
    symbols_.push_back(
        {{symbol.st_value, end}, name, is_static ? source : nullptr, Rank(symbol, name)});
  }
}

void SymbolTable::ReadStubs(const ElfFile& file) {
  for (const auto& [range, target] : FindStubs(file)) {
    symbols_.push_back({range, made_names_.emplace_back(target + "@plt").c_str(), nullptr, 0});
  }
}

void SymbolTable::IndexNames() {
  if (!by_name_.empty()) return;
  for (const Symbol& symbol : symbols_) by_name_.emplace(symbol.name, &symbol);
}

std::span<const Symbol> SymbolTable::AliasesOf(const Symbol& symbol) const {
  const auto [first, end] = std::equal_range(
      aliases_.begin(), aliases_.end(), symbol,
      [](const Symbol& a, const Symbol& b) { return a.range.begin < b.range.begin; });
  return {first, end};
}

const Symbol* SymbolTable::FindByName(std::string_view name) {
  IndexNames();
  return by_name_.count(name) == 1 ? by_name_.find(name)->second : nullptr;
}

void SymbolTable::SeparateNamesakes() {
  IndexNames();
  for (Symbol& symbol : symbols_) {
    if (symbol.source != nullptr || by_name_.count(symbol.name) == 1) continue;
    symbol.source = made_names_.emplace_back().c_str();
  }
}

const char* SymbolTable::PrivateSource(const Symbol& symbol) {
  const std::string_view original = WithoutCloneSuffix(symbol.name);
  if (symbol.source == nullptr || original == symbol.name) return symbol.source;
  IndexNames();
  const char* source = symbol.source;
  for (auto [entry, end] = by_name_.equal_range(original); entry != end; ++entry) {
    if (entry->second->source == symbol.source) return symbol.source;
    if (entry->second->source == nullptr) source = nullptr;
  }
  return source;
}

const char* SymbolTable::ImportAt(uint64_t address) const {
  const auto entry = imports_.find(address);
  return entry == imports_.end() ? nullptr : entry->second;
}

std::optional<uint64_t> SymbolTable::AddressOfExport(std::string_view name) {
  if (export_index_.empty()) export_index_.insert(exports_.begin(), exports_.end());
  const auto entry = export_index_.find(name);
  return entry == export_index_.end() ? std::nullopt : std::optional(entry->second);
}

}  // namespace tally::pprof
