// One program or library: what is at each of its link-time addresses.
#pragma once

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
      : file_(std::move(file)), debug_roots_(std::move(debug_roots)) {}

  const ElfFile& file() const { return *file_; }
  SymbolTable& symbols();

  // From debug data, else from symbols. No frames if neither knows the address.
  // See DebugInfo::Find for `counted`.
  SourceFrames Find(uint64_t address, Detail detail, std::string_view counted = {});

  // The functions whose code the linker may have folded into the one at `entry`, that one too.
  // Some may be the same function.
  std::vector<const SourceFunction*> FoldedAt(uint64_t entry);

  // The extent of the piece of code around `address`, even if it has no name.
  std::optional<AddressRange> CodeRange(uint64_t address);

 private:
  const SourceFunction* FunctionOf(const Symbol& symbol);
  const SourceFunction* DeletingVariant(const SourceFunction* destructor);

  const std::unique_ptr<ElfFile> file_;
  const std::vector<std::string> debug_roots_;
  // These three are made together, on first use.
  std::unique_ptr<ElfFile> debug_file_;
  std::unique_ptr<DebugInfo> debug_info_;
  std::optional<SymbolTable> symbols_;
  std::map<const void*, SourceFunction> functions_;  // By what they were made from.
};

}  // namespace tally::pprof
