#include "tools/pprof/symbols/debug_info.h"

#include <dwarf.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"

namespace tally::pprof {
namespace {

constexpr int kMaxNesting = 256;

const std::string kNoFile;

int NumberOf(Dwarf_Attribute* attribute) {
  Dwarf_Word number = 0;
  dwarf_formudata(attribute, &number);
  return static_cast<int>(number);
}

template <typename Spans>
auto* FindSpan(const Spans& spans, uint64_t address) {
  const auto* span = FindByRange(spans, address);
  return span != nullptr ? span->target : nullptr;
}

Dwarf_Die RootOf(Dwarf_CU* unit) {
  Dwarf_Die root{};
  dwarf_cu_die(unit, &root, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  return root;
}

bool HasCode(Dwarf_Die die) {
  return dwarf_hasattr(&die, DW_AT_low_pc) != 0 || dwarf_hasattr(&die, DW_AT_ranges) != 0;
}

bool IsCxx(Dwarf_Die root) {
  constexpr int kCxx17 = 0x2a, kCxx20 = 0x2b;  // Newer than elfutils 0.188.
  const int language = dwarf_srclang(&root);
  return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
         language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
         language == kCxx17 || language == kCxx20;
}

bool Has(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  return Inherited(die, attribute, value) != nullptr;
}

}  // namespace

std::unique_ptr<DebugInfo> DebugInfo::Open(ElfFile& file, const DebugFiles& files) {
  if (!file.FindSection(".debug_info") && !file.FindSection(".zdebug_info")) return nullptr;
  std::string problem = file.PrepareDebugSections();
  if (problem.empty()) {
    std::unique_ptr<DebugInfo> info(new DebugInfo(file, files));
    problem = info->dwarf_ != nullptr ? info->UseSharedFile(files) : dwarf_errmsg(-1);
    if (problem.empty()) {
      info->ListUnits();
      return info;
    }
  }
  Warn("cannot read the debug data in {}: {}", file.path(), problem);
  return nullptr;
}

DebugInfo::DebugInfo(const ElfFile& file, const DebugFiles& files)
    : file_(file),
      dwarf_(dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr)),
      split_files_(files, file) {}

DebugInfo::~DebugInfo() { dwarf_end(dwarf_); }

// libdw's own search knows neither the user's folders nor debuginfod, and takes any build.
std::string DebugInfo::UseSharedFile(const DebugFiles& files) {
  auto [name, file] = files.OpenShared(file_);
  if (name.empty()) return "";
  if (!file) return fmt::format("it needs {}, which is missing or of another build", name);
  shared_file_ = std::move(file);
  if (const std::string problem = shared_file_->PrepareDebugSections(); !problem.empty()) {
    return fmt::format("in {}, {}", shared_file_->path(), problem);
  }
  const auto section = [&](std::string_view whole) {
    return AssembledDwarf::Section{whole,
                                   shared_file_->DebugContent(whole.substr(whole.find('_') + 1))};
  };
  shared_.emplace(
      std::vector{section(".debug_info"), section(".debug_abbrev"), section(".debug_str"),
                  section(".debug_line"), section(".debug_line_str")},
      shared_file_->is_big_endian());
  if (shared_->get() == nullptr) return shared_file_->path() + " is damaged";
  dwarf_setalt(dwarf_, shared_->get());
  return "";
}

// Clang writes no .debug_aranges, so the units themselves are asked.
void DebugInfo::ListUnits() {
  Dwarf_Die root;
  uint8_t type = 0;
  int end = 0;
  for (Dwarf_CU* unit = nullptr;
       (end = dwarf_get_units(dwarf_, unit, &unit, nullptr, &type, &root, nullptr)) == 0;) {
    if (dwarf_tag(&root) == DW_TAG_invalid) WarnOfDamage(".debug_info");
    // libdw takes a skeleton of DWARF 4 that describes inlined calls for a split unit.
    if (type != DW_UT_compile && type != DW_UT_skeleton && type != DW_UT_split_compile) continue;
    AddSpans(root, &units_.emplace_back(Unit{root}), unit_spans_);
  }
  if (end < 0 || units_.empty()) WarnOfDamage(".debug_info");
  SortByRange(unit_spans_);
}

void DebugInfo::WarnOfDamage(std::string_view section) {
  if (std::exchange(has_warned_, true)) return;
  Warn("cannot read all the debug data in {}: {} is damaged or of an unknown version", file_.path(),
       section);
}

const SplitUnit* DebugInfo::SplitOf(Dwarf_CU* unit) const {
  if (split_units_.empty()) return nullptr;
  const auto split = split_units_.find(dwarf_cu_getdwarf(unit));
  return split != split_units_.end() ? split->second.get() : nullptr;
}

template <typename Visit>
void DebugInfo::ForEachRange(Dwarf_Die die, Visit visit) const {
  const SplitUnit* split = SplitOf(die.cu);
  if (Dwarf_Attribute list; split != nullptr && dwarf_attr(&die, DW_AT_ranges, &list) != nullptr) {
    for (const AddressRange range : split->Ranges(list)) visit(range);
    return;
  }
  Dwarf_Addr base = 0, begin = 0, end = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &begin, &end)) > 0;) {
    visit(AddressRange{begin, end});
  }
}

template <typename Target>
bool DebugInfo::AddSpans(Dwarf_Die die, Target* target, std::vector<Span<Target>>& spans) const {
  const size_t before = spans.size();
  ForEachRange(die, [&](AddressRange range) {
    if (range.begin < range.end && file_.IsKeptCode(range.begin)) spans.push_back({range, target});
  });
  return spans.size() > before;
}

void DebugInfo::AddScope(Dwarf_Die die, std::vector<Span<Scope>>& spans) {
  if (!HasCode(die)) return;
  if (!AddSpans(die, &scopes_.emplace_back(Scope{die}), spans)) scopes_.pop_back();
}

Dwarf_Die DebugInfo::DieOf(Unit& unit) {
  if (unit.die) return *unit.die;
  auto split = SplitFileName(unit.skeleton) != nullptr ? split_files_.Open(unit.skeleton) : nullptr;
  const Dwarf_Die root = unit.die.emplace(split ? split->root() : unit.skeleton);
  if (split) split_units_.emplace(dwarf_cu_getdwarf(root.cu), std::move(split));
  return root;
}

void DebugInfo::ListDefinitions() {
  if (std::exchange(has_listed_definitions_, true)) return;
  for (Unit& unit : units_) ListDefinitions(DieOf(unit), 0);
}

void DebugInfo::ListDefinitions(Dwarf_Die parent, int depth) {
  if (depth > kMaxNesting) return;
  ForEachChild(parent, [&](Dwarf_Die child) {
    ListDefinitions(child, depth + 1);
    if (dwarf_tag(&child) != DW_TAG_subprogram || !HasCode(child)) return;
    Scope scope{child};
    if (std::vector<Span<Scope>> spans; AddSpans(child, &scope, spans)) {
      by_entry_.emplace(spans.front().range.begin, scope);
      return;
    }
    const char* symbol = LinkageName(child);
    const std::string_view name =
        symbol != nullptr ? std::string_view(symbol) : FunctionOf(scope)->names.name;
    discarded_.emplace(name, scope);
  });
}

std::vector<const SourceFunction*> DebugInfo::AllBeginningAt(uint64_t address) {
  ListDefinitions();
  std::vector<const SourceFunction*> functions;
  for (auto [entry, end] = by_entry_.equal_range(address); entry != end; ++entry) {
    functions.push_back(FunctionOf(entry->second));
  }
  return functions;
}

const SourceFunction* DebugInfo::FindDiscarded(std::string_view name, const char* source) {
  ListDefinitions();
  for (auto [entry, end] = discarded_.equal_range(name); entry != end; ++entry) {
    const char* unit = StringAttribute(RootOf(entry->second.die.cu), DW_AT_name);
    if (source == nullptr || unit == nullptr || BaseName(unit) == BaseName(source)) {
      return FunctionOf(entry->second);
    }
  }
  return nullptr;
}

// Nearly all code is described at the top of a unit or of a namespace. Only if that fails is the
// whole tree searched, for members of local classes and for nested functions.
DebugInfo::Scope* DebugInfo::FindFunction(Unit& unit, uint64_t address) {
  if (!std::exchange(unit.is_listed, true)) {
    const char* producer = StringAttribute(DieOf(unit), DW_AT_producer);
    unit.is_from_clang = producer != nullptr && Contains(producer, "clang");
    ListFunctions(*unit.die, unit, 0);
    SortByRange(unit.functions);
  }
  Scope* function = FindSpan(unit.functions, address);
  if (function != nullptr || unit.is_searched_deeply) return function;
  unit.is_searched_deeply = true;
  ListFunctions(*unit.die, unit, 0);
  SortByRange(unit.functions);
  return FindSpan(unit.functions, address);
}

void DebugInfo::ListFunctions(Dwarf_Die parent, Unit& unit, int depth) {
  if (depth > kMaxNesting) return;
  const bool is_intact = ForEachChild(parent, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) AddScope(child, unit.functions);
    if (tag == DW_TAG_namespace || tag == DW_TAG_module || unit.is_searched_deeply) {
      ListFunctions(child, unit, depth + 1);
    }
  });
  if (!is_intact) WarnOfDamage(".debug_info");
}

void DebugInfo::ListInlined(Dwarf_Die parent, std::vector<Span<Scope>>& spans, int depth) {
  if (depth > kMaxNesting) return;
  ForEachChild(parent, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_inlined_subroutine) AddScope(child, spans);
    if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
      ListInlined(child, spans, depth + 1);
    }
  });
}

void DebugInfo::ListCalled(Dwarf_Die parent, std::vector<const SourceFunction*>& called,
                           int depth) {
  if (depth > kMaxNesting) return;
  ForEachChild(parent, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_lexical_block) ListCalled(child, called, depth + 1);
    if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site) return;
    const auto target =
        Referent(child, tag == DW_TAG_call_site ? DW_AT_call_origin : DW_AT_abstract_origin);
    if (!target) return called.push_back(nullptr);
    Scope scope{*target};
    called.push_back(FunctionOf(scope));
  });
}

// The function and the calls that are inlined at `address`, outermost first.
std::vector<DebugInfo::Scope*> DebugInfo::ScopesAt(Scope& function, uint64_t address) {
  std::vector<Scope*> scopes;
  for (Scope* scope = &function; scope != nullptr; scope = FindSpan(*scope->inlined, address)) {
    scopes.push_back(scope);
    if (scope->inlined) continue;
    ListInlined(scope->die, scope->inlined.emplace(), 0);
    SortByRange(*scope->inlined);
  }
  return scopes;
}

void DebugInfo::ListEntries(Dwarf_Die parent, InlinedCall* outer, Entries& entries, int depth) {
  if (depth > kMaxNesting) return;
  ForEachChild(parent, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_lexical_block) ListEntries(child, outer, entries, depth + 1);
    if (tag != DW_TAG_inlined_subroutine) return;
    InlinedCall* call = &entries.calls.emplace_back(InlinedCall{Scope{child}, outer});
    if (Dwarf_Addr entry = 0; dwarf_entrypc(&child, &entry) == 0)
      entries.stated.emplace(entry, call);
    ForEachRange(child, [&](AddressRange range) { entries.after_ranges.emplace(range.end, call); });
    ListEntries(child, call, entries, depth + 1);
  });
}

// GCC 14 describes an inlined hook as its host's own code. So a range of the call that it counts,
// often an empty one, ends where the hook begins. Only one copy of a call has a stated entry.
// Null unless just one call of that name fits.
DebugInfo::InlinedCall* DebugInfo::FindEntered(Scope& function, uint64_t address,
                                               std::string_view name) {
  const auto [known, is_new] = entries_.try_emplace(&function);
  Entries& entries = known->second;
  if (is_new) ListEntries(function.die, nullptr, entries, 0);
  for (const auto* calls : {&entries.stated, &entries.after_ranges}) {
    InlinedCall* found = nullptr;
    for (auto [entry, end] = calls->equal_range(address); entry != end; ++entry) {
      InlinedCall* call = entry->second;
      if (FunctionOf(call->scope)->names.full_name != name) continue;
      if (found != nullptr && found != call) return nullptr;
      found = call;
    }
    if (found != nullptr) return found;
  }
  return nullptr;
}

SourceFrames DebugInfo::Find(uint64_t address, Detail detail, std::string_view counted) {
  Unit* unit = FindSpan(unit_spans_, address);
  Scope* host = unit != nullptr ? FindFunction(*unit, address) : nullptr;
  if (host == nullptr) return {};

  std::vector<Scope*> scopes =
      detail == Detail::kFunction ? std::vector{host} : ScopesAt(*host, address);
  if (!counted.empty() && scopes.size() == 1) {
    const auto hook = LinesOf(unit->skeleton.cu).Find(address);
    InlinedCall* call = hook ? FindEntered(*host, hook->address, counted) : nullptr;
    for (; call != nullptr; call = call->outer) scopes.insert(scopes.begin() + 1, &call->scope);
  }

  SourceFrames result{.frames = {}, .has_debug_data = true, .is_from_clang = unit->is_from_clang};
  std::vector<SourceFrame>& frames = result.frames;
  Dwarf_Die innermost = host->die;
  for (Scope* scope : scopes) {
    if (scope != host) {
      Dwarf_Attribute value;
      frames.back().file = FileOf(dwarf_attr(&scope->die, DW_AT_call_file, &value));
      frames.back().line = NumberOf(dwarf_attr(&scope->die, DW_AT_call_line, &value));
    }
    const SourceFunction* function = FunctionOf(*scope);
    if (!function->IsHook()) innermost = scope->die;
    frames.push_back({function, &function->file, function->names.line});
  }
  if (detail == Detail::kCalls) ListCalled(innermost, result.called, 0);
  if (detail >= Detail::kLines) {
    LineTable& lines = LinesOf(unit->skeleton.cu);
    if (const auto row = lines.Find(address)) {
      frames.back().file = &lines.Path(row->file);
      frames.back().line = row->line;
    }
  }
  std::reverse(frames.begin(), frames.end());
  return result;
}

const SourceFunction* DebugInfo::FindEnclosing(uint64_t address) {
  Unit* unit = FindSpan(unit_spans_, address);
  const Scope* inner = unit != nullptr ? FindFunction(*unit, address) : nullptr;
  if (inner == nullptr) return nullptr;
  std::optional<Dwarf_Die> outer = inner->die;
  for (int depth = 0; depth < kMaxNesting && (outer = names_.EnclosingFunction(*outer)); ++depth) {
    Scope scope{*outer};
    if (!FunctionOf(scope)->is_region) return scope.function;
  }
  return nullptr;
}

const SourceFunction* DebugInfo::FunctionOf(Scope& scope) {
  if (scope.function == nullptr) {
    Dwarf_Die origin = Referent(scope.die, DW_AT_abstract_origin).value_or(scope.die);
    // Every unit describes again what it uses from headers, but linkers keep one copy of a string.
    const char* symbol = LinkageName(origin);
    const bool is_shared = symbol != nullptr && IsMangled(symbol) && Has(origin, DW_AT_external);
    const auto [entry, is_new] =
        functions_.try_emplace(is_shared ? static_cast<const void*>(symbol) : origin.addr);
    if (is_new) entry->second = Describe(origin, scope.die.cu);
    scope.function = &entry->second;
  }
  return scope.function;
}

SourceFunction DebugInfo::Describe(Dwarf_Die die, Dwarf_CU* user) {
  Dwarf_Attribute value;
  SourceFunction function;
  function.file = *FileOf(Inherited(die, DW_AT_decl_file, value));
  function.is_public = Has(die, DW_AT_external);
  const Dwarf_Die declaration = Declaration(die);
  Dwarf_Die root = RootOf(declaration.cu);
  if (dwarf_tag(&root) == DW_TAG_partial_unit) root = RootOf(user);  // dwz moved it from there.
  const char* unit_name = StringAttribute(root, DW_AT_name);
  const std::string_view unit_file = unit_name != nullptr ? unit_name : "";

  const char* linkage_name = LinkageName(die);
  const char* name = StringAttribute(die, DW_AT_name);
  const bool is_mangled = linkage_name != nullptr && IsMangled(linkage_name);
  Function& names = function.names;
  if (is_mangled) names = FunctionNamed(linkage_name);
  const char* symbol = linkage_name != nullptr ? linkage_name : name;
  function.is_region = symbol != nullptr && RegionOwner(symbol).has_value();
  if (is_mangled) function.coroutine = CoroutineOf(linkage_name);
  const bool is_spelled = !function.is_region &&
                          (is_mangled ? IsMangled(names.name) : !function.is_public && IsCxx(root));
  if (is_spelled && name != nullptr) {
    names.full_name = names_.Signature(die);
    names.name = ShortName(names.full_name);
  } else if (!is_mangled && (name != nullptr || linkage_name != nullptr)) {
    names = FunctionNamed(name != nullptr ? name : linkage_name);
  }
  names.line = NumberOf(Inherited(die, DW_AT_decl_line, value));

  function.is_vague = names.name.empty() || (linkage_name == nullptr && function.file.empty() &&
                                             !Has(die, DW_AT_artificial));

  if (function.is_public) {
    const bool is_in_unit_file = BaseName(function.file) == BaseName(unit_file);
    if (is_in_unit_file && !Contains(names.full_name, "<")) function.scope = function.file;
    return function;
  }
  // A static in a header is one function for all who include it, unless a private type is among
  // its template arguments.
  function.scope = fmt::format("{}:{}", function.file, names.line);
  if (Contains(names.full_name, "anonymous") && Contains(names.full_name, "<")) {
    function.scope += unit_file;
  }
  // Spelled names do not tell two lambdas of one signature apart, but their entries do.
  if (is_spelled) {
    auto& namesakes = namesakes_[fmt::format("{}{}{}", static_cast<const void*>(declaration.cu),
                                             function.scope, names.full_name)];
    auto position = std::find(namesakes.begin(), namesakes.end(), declaration.addr);
    if (position == namesakes.end()) position = namesakes.insert(position, declaration.addr);
    function.scope += fmt::format("#{}", position - namesakes.begin());
  }
  return function;
}

const std::string* DebugInfo::FileOf(Dwarf_Attribute* attribute) {
  return attribute == nullptr ? &kNoFile : &LinesOf(attribute->cu).Path(NumberOf(attribute));
}

LineTable& DebugInfo::LinesOf(Dwarf_CU* unit) {
  if (const SplitUnit* split = SplitOf(unit)) unit = split->skeleton();
  if (const auto known = line_tables_.find(unit); known != line_tables_.end()) return known->second;
  Dwarf_Die root = RootOf(unit);
  Dwarf_Attribute value;
  Dwarf_Word offset = UINT64_MAX;
  dwarf_formudata(dwarf_attr(&root, DW_AT_stmt_list, &value), &offset);
  const char* folder = StringAttribute(root, DW_AT_comp_dir);
  // dwz moves what several programs share to a file of its own.
  Dwarf* const home = dwarf_cu_getdwarf(root.cu);
  LineTable& lines =
      line_tables_
          .try_emplace(unit, file_, dwarf_getelf(home), offset, folder != nullptr ? folder : "")
          .first->second;
  if (!lines.is_readable() && dwarf_hasattr(&root, DW_AT_stmt_list) != 0)
    WarnOfDamage(".debug_line");
  return lines;
}

}  // namespace tally::pprof
