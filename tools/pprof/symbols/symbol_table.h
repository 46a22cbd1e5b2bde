// The function symbols of one module, sorted by address.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tools/pprof/symbols/elf_file.h"

namespace tally::pprof {

struct Symbol {
  AddressRange range;
  const char* name;
  const char* source;  // The file of a static function, else null. Unique for each object file.
  uint8_t rank;        // Among aliases, the lowest is shown.
};

// Refers to the files' memory, so they must outlive it.
class SymbolTable {
 public:
  // `full` has the .symtab of `file`, if there is any.
  SymbolTable(const ElfFile& file, const ElfFile& full);

  const std::vector<Symbol>& all() const { return symbols_; }

  const Symbol* Find(uint64_t address) const { return FindByRange(symbols_, address); }

  // The other functions' symbols that begin where `symbol` does.
  std::span<const Symbol> AliasesOf(const Symbol& symbol) const;

  const Symbol* FindByName(std::string_view name);

  // For a table that has lost the names of its source files: takes two symbols of one name for
  // statics of different files.
  void SeparateNamesakes();

  // The source file that a symbol is private to, or null. A clone is always a local symbol, but
  // belongs wherever its original does.
  const char* PrivateSource(const Symbol& symbol);

  // In a program that is not position-independent, the function of a library whose address is
  // taken has the address of its PLT entry. Returns that function's name, or null.
  const char* ImportAt(uint64_t address) const;
  std::optional<uint64_t> AddressOfExport(std::string_view name);

 private:
  void Read(const ElfFile& file, std::string_view section_name);
  void ReadStubs(const ElfFile& file);
  void IndexNames();

  std::vector<Symbol> symbols_;
  std::vector<Symbol> aliases_;
  std::deque<std::string> made_names_;
  std::unordered_map<uint64_t, const char*> imports_;
  std::vector<std::pair<const char*, uint64_t>> exports_;
  std::unordered_map<std::string_view, uint64_t> export_index_;       // Made on first use.
  std::unordered_multimap<std::string_view, const Symbol*> by_name_;  // Likewise.
};

}  // namespace tally::pprof
