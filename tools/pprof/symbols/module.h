// One program or library: what is at each of its link-time addresses.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/pprof/symbols/debug_info.h"
#include "tools/pprof/symbols/elf_file.h"
#include "tools/pprof/symbols/source_function.h"
#include "tools/pprof/symbols/symbol_table.h"

namespace tally::pprof {

class Module {
 public:
  Module(std::unique_ptr<ElfFile> file, std::vector<std::string> debug_roots)
      : file_(std::move(file)), debug_files_(*file_, std::move(debug_roots)) {}

  const ElfFile& file() const { return *file_; }
  SymbolTable& symbols();
  // Unlike all else, it neither opens nor fetches debug data.
  std::optional<uint64_t> AddressOfExport(std::string_view name);

  // From debug data, else from symbols. No frames if neither knows the address.
  // See DebugInfo::Find for `counted`.
  SourceFrames Find(uint64_t address, Detail detail, std::string_view counted = {});

  // The functions whose code the linker may have folded into the one at `entry`, that one too.
  // Some may be the same function.
  std::vector<const SourceFunction*> FoldedAt(uint64_t entry);

  // The extent of the piece of code around `address`, even if it has no name.
  std::optional<AddressRange> CodeRange(uint64_t address);

  // As NAME, or NAME+OFFSET for a part of it. Empty if no variable is there.
  std::string VariableAt(uint64_t address);

 private:
  void NameParts(SourceFrames& found, const Symbol* symbol);
  const SourceFunction* OwnerOf(const Symbol& part);
  const SourceFunction* FindStarterByLine(const Symbol& region);
  const SourceFunction* FindStarter(const Symbol& part,
                                    const std::function<bool(const SourceFrame&)>& fits);
  const SourceFunction* FunctionAt(const Symbol& symbol);
  const SourceFunction* FunctionOf(const Symbol& symbol);
  const SourceFunction* DeletingVariant(const SourceFunction* destructor);

  const std::unique_ptr<ElfFile> file_;
  const DebugFiles debug_files_;
  // These four are made together, on first use.
  std::unique_ptr<ElfFile> debug_file_;
  std::unique_ptr<ElfFile> mini_file_;
  std::unique_ptr<DebugInfo> debug_info_;
  std::optional<SymbolTable> symbols_;
  std::optional<SymbolTable> own_symbols_;                            // Only for exports.
  std::map<const Symbol*, const SourceFunction*> owners_;             // Of the parts of functions.
  std::optional<std::unordered_map<uint64_t, uint64_t>> references_;  // To them.
  std::optional<std::vector<Symbol>> variables_;
  std::map<const void*, SourceFunction> functions_;  // By what they were made from.
};

}  // namespace tally::pprof
