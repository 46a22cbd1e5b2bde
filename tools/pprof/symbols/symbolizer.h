// Gives a profile's addresses their functions, files and lines.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "tools/pprof/profile/profile.h"
#include "tools/pprof/symbols/binaries.h"
#include "tools/pprof/symbols/source_function.h"

namespace tally::pprof {

enum class Detail;

struct SymbolizeOptions {
  std::string program;  // Stands in for the file that the profile names, if given.
  // Use `program` only if it is the right build: a base profile may be of an earlier one.
  bool program_may_differ = false;
  bool needs_program = true;     // If not, another build of it gets a warning, as a library does.
  bool may_lack_program = true;  // Not for a gate, which would see its functions vanish.
  bool lines = true;             // Finding each innermost line is the slowest part.
  bool use_files = true;         // If not, what has no name yet is shown by its address.
};

// Afterwards every location in use has a line, and `call_sites` is empty. Fails if the program is
// cut off or another build. Warns if a library is, or if any file is missing.
void Symbolize(Profile& profile, Binaries& binaries, const SymbolizeOptions& options);

// Names addresses of one profile, and adds each function to it once, however it was reached.
class Symbolizer {
 public:
  Symbolizer(Profile& profile, Binaries& binaries, const SymbolizeOptions& options);

  struct Result {
    std::vector<Line> lines;  // At least one.

    bool is_named = false;
    bool has_debug_data = false;
    bool is_from_clang = false;
    CodePart part = CodePart::kNone;
    std::vector<Index> called{};  // With Detail::kCalls.
    std::string_view symbol{};    // Of the outermost function, in the variant that is here.
  };
  // At a site of fast counts, `counted` is the function that it counts.
  Result Find(Index mapping, uint64_t address, Detail detail, Index counted = kNone);

  // The linker's name for the code there; empty if it has none.
  std::string_view SymbolAt(Index mapping, uint64_t address);

  // As Module::VariableAt, in whichever module.
  std::string VariableAt(uint64_t address);

  bool wants_lines() const { return options_.lines; }

  // Puts the program of the options in the place of its mapping. Call it before Find.
  void PlaceProgram();

  // Gives all functions that the linker has folded into the one at `entry` a single row, which
  // names each. Returns whether there are several. Call it before Find.
  bool JoinFolded(Index mapping, uint64_t entry);

 private:
  Module* ModuleOf(Index mapping, bool is_needed = true);
  Result Find(Module& module, uint64_t link_address, Detail detail, Index counted = kNone);
  Result FindImport(const char* name);
  Index Intern(const SourceFunction& function);
  Index InternAlone(const SourceFunction& function);
  Index InternUnnamed(Function function);

  Profile& profile_;
  Binaries& binaries_;
  const SymbolizeOptions& options_;
  Module* program_ = nullptr;
  std::unordered_map<Index, Binaries::Search> modules_;  // By mapping.

  struct Namesakes {
    std::unordered_map<std::string, Index> by_scope;
    Index first_public = kNone;
    bool first_public_has_scope = false;
  };
  std::unordered_map<std::string, Namesakes> by_full_name_;
  std::unordered_map<const SourceFunction*, Index> functions_;
  std::unordered_map<Index, Index> joint_rows_;  // Of folded functions.
  std::unordered_map<const std::string*, Index> files_;
};

}  // namespace tally::pprof
