#include "tools/pprof/symbols/module.h"

#include <fmt/core.h>

#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"

namespace tally::pprof {

SymbolTable& Module::symbols() {
  if (symbols_) return *symbols_;
  debug_info_ = DebugInfo::Open(*file_, debug_files_);
  if (!debug_info_) debug_file_ = debug_files_.OpenSeparate();
  if (debug_file_) debug_info_ = DebugInfo::Open(*debug_file_, debug_files_);
  for (const ElfFile* full : {debug_file_.get(), file_.get()}) {
    if (full != nullptr && full->FindSection(".symtab")) return symbols_.emplace(*file_, *full);
  }
  mini_file_ = debug_files_.OpenMini();
  symbols_.emplace(*file_, mini_file_ ? *mini_file_ : *file_);
  if (mini_file_) symbols_->SeparateNamesakes();
  return *symbols_;
}

std::optional<uint64_t> Module::AddressOfExport(std::string_view name) {
  if (!symbols_ && !own_symbols_) own_symbols_.emplace(*file_, *file_);
  return (symbols_ ? symbols_ : own_symbols_)->AddressOfExport(name);
}

SourceFrames Module::Find(uint64_t address, Detail detail, std::string_view counted) {
  const Symbol* symbol = symbols().Find(address);
  SourceFrames result = debug_info_ ? debug_info_->Find(address, detail, counted) : SourceFrames();
  std::vector<SourceFrame>& frames = result.frames;
  if (frames.empty()) {
    if (symbol == nullptr) return result;
    const SourceFunction* function = FunctionOf(*symbol);
    frames.push_back({function, &function->file, 0});
  }

  const SourceFunction*& host = frames.back().function;
  if (host->is_vague && symbol != nullptr) host = FunctionOf(*symbol);
  if (symbol != nullptr && !host->names.full_name.ends_with(kDeletingSuffix) &&
      IsDeletingDestructor(symbol->name)) {
    host = DeletingVariant(host);
  }
  NameParts(result, symbol);
  // tallyprof/fast_counts.h has the compiler inline the hooks. They are part of their host.
  for (size_t i = frames.size() - 1; i-- > 0;) {
    if (!frames[i].function->IsHook()) continue;
    frames.erase(frames.begin(), frames.begin() + i + 1);
    break;
  }
  return result;
}

// By debug data, if there is any.
const SourceFunction* Module::FunctionAt(const Symbol& symbol) {
  const SourceFrames described =
      debug_info_ ? debug_info_->Find(symbol.range.begin, Detail::kFunction) : SourceFrames();
  const bool has_symbol_only =
      described.frames.empty() || described.frames.back().function->is_vague;
  return has_symbol_only ? FunctionOf(symbol) : described.frames.back().function;
}

std::vector<const SourceFunction*> Module::FoldedAt(uint64_t entry) {
  const Symbol* kept = symbols().Find(entry);
  if (kept == nullptr || !(debug_file_ ? debug_file_ : file_)->MayHaveFoldedCode()) return {};
  const SourceFrames described = Find(entry, Detail::kFunction);
  if (described.has_debug_data && file_->IsLinkedByGold())
    return debug_info_->AllBeginningAt(entry);

  std::vector<const Symbol*> twins = {kept};
  for (const Symbol& alias : symbols_->AliasesOf(*kept)) {
    if (FunctionOf(alias)->names.full_name != FunctionOf(*kept)->names.full_name ||
        alias.source != kept->source) {
      twins.push_back(&alias);
    }
  }
  if (twins.size() == 1) return {};
  std::vector<const SourceFunction*> functions = {described.frames.back().function};
  for (const Symbol* twin : twins) {
    const SourceFunction* function = FunctionOf(*twin);
    const std::string& name = function->names.name;
    if (described.has_debug_data) {
      const SourceFunction* discarded = debug_info_->FindDiscarded(twin->name, twin->source);
      if (discarded == nullptr) discarded = debug_info_->FindDiscarded(name, twin->source);
      // C, and Clang for destructors, have second names that are no functions of their own.
      if (discarded == nullptr && (!IsMangled(twin->name) || Contains(name, "~"))) continue;
      if (discarded != nullptr) function = discarded;
    }
    functions.push_back(function);
  }
  return functions;
}

std::optional<AddressRange> Module::CodeRange(uint64_t address) {
  const Symbol* symbol = symbols().Find(address);
  return symbol != nullptr ? symbol->range : file_->UnwindRange(address);
}

const SourceFunction* Module::FunctionOf(const Symbol& symbol) {
  const auto [entry, is_new] = functions_.try_emplace(&symbol);
  SourceFunction& function = entry->second;
  if (!is_new) return &function;
  function.names = FunctionNamed(symbol.name);
  if (const char* source = symbols_->PrivateSource(symbol)) {
    function.is_public = false;
    function.file = source;
    function.scope = fmt::format("{}", static_cast<const void*>(source));
  }
  // Link-time optimisation numbers the statics that share a name.
  constexpr std::string_view kNumbered = ".lto_priv.";
  if (std::string_view name = symbol.name; Contains(name, kNumbered)) {
    name.remove_prefix(name.find(kNumbered) + kNumbered.size());
    function.is_public = false;
    function.scope = fmt::format("{}#{}", file_->path(), TakeUntil(name, '.'));
  }
  return &function;
}

const SourceFunction* Module::DeletingVariant(const SourceFunction* destructor) {
  const auto [entry, is_new] = functions_.try_emplace(destructor, *destructor);
  if (is_new) {
    entry->second.names.full_name += kDeletingSuffix;
    entry->second.names.system_name.clear();
  }
  return &entry->second;
}

}  // namespace tally::pprof
