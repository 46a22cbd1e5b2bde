// Inlined frames, files and lines from DWARF.
//
// Nothing is read before an address needs it: the units' ranges first, then one unit's list of
// functions, then the inlined calls of one function, level by level.
#pragma once

#include <elfutils/libdw.h>

#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "tools/pprof/symbols/die_names.h"
#include "tools/pprof/symbols/elf_file.h"
#include "tools/pprof/symbols/line_table.h"
#include "tools/pprof/symbols/source_function.h"
#include "tools/pprof/symbols/split_files.h"

namespace tally::pprof {

// How much to find out about an address.
enum class Detail {
  kFunction,  // The function whose code it is, at its first line.
  kInlined,   // Also the calls that are inlined there. The innermost line may be the first one.
  kLines,
  kCalls,  // Also the functions that the innermost one calls out of line.
};

class DebugInfo {
 public:
  // Null if the file has no DWARF, or, with a warning, none that can be read. Both arguments must
  // outlive the result.
  static std::unique_ptr<DebugInfo> Open(ElfFile& file, const DebugFiles& files);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;
  ~DebugInfo();

  // No frames if no function with debug data is at `address`. If that is a site of fast counts,
  // `counted` is the full name of the function that it counts.
  SourceFrames Find(uint64_t address, Detail detail, std::string_view counted = {});

  // The function that the OpenMP region at `address` is described in; null if there is none.
  const SourceFunction* FindEnclosing(uint64_t address);

  // These two read every unit. gold describes each function that it has folded at the address of
  // the code that it kept; other linkers describe it as discarded. `source` may be null.
  std::vector<const SourceFunction*> AllBeginningAt(uint64_t address);
  const SourceFunction* FindDiscarded(std::string_view name, const char* source);

 private:
  template <typename Target>
  struct Span {
    AddressRange range;
    Target* target;
  };

  // A function's code, or one inlined call.
  struct Scope {
    Dwarf_Die die;
    const SourceFunction* function = nullptr;
    std::optional<std::vector<Span<Scope>>> inlined{};
  };

  // An inlined call, and the one that it lies in, if any.
  struct InlinedCall {
    Scope scope;
    InlinedCall* outer;
  };

  // The inlined calls of one function, by the addresses at which they may be entered.
  struct Entries {
    std::deque<InlinedCall> calls;
    std::unordered_multimap<uint64_t, InlinedCall*> stated;
    std::unordered_multimap<uint64_t, InlinedCall*> after_ranges;
  };

  struct Unit {
    Dwarf_Die skeleton;  // Has the ranges and lines. Differs from `die` with split DWARF.
    std::optional<Dwarf_Die> die{};
    bool is_listed = false;
    bool is_from_clang = false;
    bool is_searched_deeply = false;
    std::vector<Span<Scope>> functions{};
  };

  DebugInfo(const ElfFile& file, const DebugFiles& files);
  std::string UseSharedFile(const DebugFiles& files);
  void ListUnits();
  void WarnOfDamage(std::string_view section);
  const SplitUnit* SplitOf(Dwarf_CU* unit) const;
  template <typename Visit>
  void ForEachRange(Dwarf_Die die, Visit visit) const;

  template <typename Target>
  bool AddSpans(Dwarf_Die die, Target* target, std::vector<Span<Target>>& spans) const;
  void AddScope(Dwarf_Die die, std::vector<Span<Scope>>& spans);
  Dwarf_Die DieOf(Unit& unit);
  void ListDefinitions();
  void ListDefinitions(Dwarf_Die parent, int depth);
  Scope* FindFunction(Unit& unit, uint64_t address);
  void ListFunctions(Dwarf_Die parent, Unit& unit, int depth);
  void ListInlined(Dwarf_Die parent, std::vector<Span<Scope>>& spans, int depth);
  std::vector<Scope*> ScopesAt(Scope& function, uint64_t address);
  void ListEntries(Dwarf_Die parent, InlinedCall* outer, Entries& entries, int depth);
  InlinedCall* FindEntered(Scope& function, uint64_t address, std::string_view name);

  void ListCalled(Dwarf_Die parent, std::vector<const SourceFunction*>& called, int depth);

  const SourceFunction* FunctionOf(Scope& scope);
  SourceFunction Describe(Dwarf_Die die, Dwarf_CU* user);
  // The file that a DW_AT_decl_file or DW_AT_call_file names.
  const std::string* FileOf(Dwarf_Attribute* attribute);
  LineTable& LinesOf(Dwarf_CU* unit);

  const ElfFile& file_;
  Dwarf* const dwarf_;
  std::unique_ptr<ElfFile> shared_file_;
  std::optional<AssembledDwarf> shared_;
  SplitFiles split_files_;
  std::unordered_map<Dwarf*, std::unique_ptr<SplitUnit>> split_units_;
  bool has_warned_ = false;
  std::deque<Unit> units_;
  std::vector<Span<Unit>> unit_spans_;
  std::deque<Scope> scopes_;
  std::unordered_map<const Scope*, Entries> entries_;  // By function.
  bool has_listed_definitions_ = false;
  std::unordered_multimap<uint64_t, Scope> by_entry_;
  std::unordered_multimap<std::string_view, Scope> discarded_;  // By symbol, else by short name.
  DieNames names_;
  std::unordered_map<const void*, SourceFunction> functions_;  // By linkage name or entry.
  std::unordered_map<std::string, std::vector<const void*>> namesakes_;
  std::unordered_map<Dwarf_CU*, LineTable> line_tables_;
};

}  // namespace tally::pprof
