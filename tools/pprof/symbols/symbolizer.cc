#include "tools/pprof/symbols/symbolizer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "lib/format/proto_fields.h"
#include "tools/pprof/base/error.h"
#include "tools/pprof/base/progress.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/profile/names.h"
#include "tools/pprof/symbols/callers.h"
#include "tools/pprof/symbols/described.h"
#include "tools/pprof/symbols/module.h"

namespace tally::pprof {
namespace {

bool HasFile(const Mapping& mapping) {
  return !mapping.file.empty() && !mapping.file.starts_with('[');
}

// Which mapping the file named on the command line stands for. That may be a library, and the
// first mapping may be the loader or an interpreter.
Index MappingOfProgram(const std::vector<Mapping>& mappings, const ElfFile& file) {
  std::error_code ignored;
  const std::string path = std::filesystem::canonical(file.path(), ignored);
  Index best = 0;
  int best_score = 0;
  for (Index i = 0; i < mappings.size(); ++i) {
    const Mapping& mapping = mappings[i];
    const int score = 4 * (!mapping.build_id.empty() && mapping.build_id == file.build_id()) +
                      2 * (mapping.file == path) + (BaseName(mapping.file) == BaseName(path));
    if (score > best_score) std::tie(best, best_score) = std::pair(i, score);
  }
  return best;
}

void NameLocks(Profile& profile, Symbolizer& symbolizer) {
  for (std::vector<Label>& labels : profile.label_sets) {
    const auto lock = std::ranges::find(labels, proto::kLockLabel, &Label::key);
    if (lock == labels.end() || std::ranges::count(labels, proto::kLockNameLabel, &Label::key) != 0)
      continue;
    std::string name = symbolizer.VariableAt(lock->number);
    if (!name.empty()) labels.push_back({std::string(proto::kLockNameLabel), std::move(name)});
  }
}

}  // namespace

Symbolizer::Symbolizer(Profile& profile, Binaries& binaries, const SymbolizeOptions& options)
    : profile_(profile), binaries_(binaries), options_(options) {}

void Symbolizer::PlaceProgram() {
  if (options_.program.empty() || !options_.use_files) return;
  program_ = &binaries_.OpenProgram(options_.program);
  std::vector<Mapping>& mappings = profile_.mappings;
  if (mappings.empty()) {
    if (program_->file().is_position_independent() && !profile_.stacks.empty()) {
      Fail("the profile lists no mappings, which {} needs: it may be cut off", options_.program);
    }
    return;
  }
  const Mapping placed = mappings[MappingOfProgram(mappings, program_->file())];
  const std::string mismatch = Mismatch(*program_, placed);
  if (!mismatch.empty() && !options_.program_may_differ) Fail("{}", mismatch);
  if (!mismatch.empty()) return;
  // Without a build id, the file that a base profile names is the better guess.
  if (options_.program_may_differ && placed.build_id.empty() && binaries_.Find(placed).module)
    return;
  for (Index i = 0; i < mappings.size(); ++i) {
    if (mappings[i].file != placed.file || mappings[i].build_id != placed.build_id) continue;
    modules_[i] = {program_, ""};
    mappings[i].file = options_.program;
  }
}

Module* Symbolizer::ModuleOf(Index mapping, bool is_needed) {
  if (!options_.use_files) return nullptr;
  if (mapping == kNone) {
    return program_ != nullptr && !program_->file().is_position_independent() ? program_ : nullptr;
  }
  const auto [entry, is_new] = modules_.try_emplace(mapping);
  Binaries::Search& search = entry->second;
  if (Mapping& wanted = profile_.mappings[mapping]; is_new && HasFile(wanted)) {
    search = binaries_.Find(wanted);
    if (search.module != nullptr && !search.is_fetched) wanted.file = search.module->file().path();
  }
  if (is_needed && !search.problem.empty()) {
    const std::string problem = std::exchange(search.problem, "");
    const bool is_excused = search.is_missing && options_.may_lack_program;
    if (mapping == 0 && options_.needs_program && !is_excused) Fail("{}", problem);
    Warn("{}; its functions are shown as addresses", problem);
  }
  return search.module;
}

Symbolizer::Result Symbolizer::Find(Index mapping, uint64_t address, Detail detail, Index counted) {
  Module* module = ModuleOf(mapping);
  const Mapping* home = mapping != kNone ? &profile_.mappings[mapping] : nullptr;
  const uint64_t offset = home != nullptr ? address - home->start + home->offset : 0;
  const auto link_address = module != nullptr ? LinkAddress(*module, home, address) : std::nullopt;

  Result result;
  uint64_t before = 0;  // How far the function starts before the address.
  if (link_address) {
    const char* import =
        detail == Detail::kFunction ? module->symbols().ImportAt(*link_address) : nullptr;
    result = import != nullptr ? FindImport(import) : Find(*module, *link_address, detail, counted);

    if (result.is_named) return result;
    if (const auto range = module->CodeRange(*link_address)) before = *link_address - range->begin;
  }
  // The full name is the same in every run, so that profiles can be compared.
  Function function = FunctionAt(address - before);
  if (home != nullptr && HasFile(*home)) {
    function.full_name = fmt::format("{}+{:#x}", BaseName(home->file), offset - before);
  } else if (home != nullptr && home->file == "[vdso]") {
    function.name = function.full_name = home->file;
  }
  result.lines = {{InternUnnamed(std::move(function))}};
  return result;
}

Symbolizer::Result Symbolizer::Find(Module& module, uint64_t link_address, Detail detail,
                                    Index counted) {
  const SourceFrames found =
      module.Find(link_address, detail,
                  counted != kNone ? std::string_view(profile_.functions[counted].full_name) : "");
  Result result{{}, !found.frames.empty(), found.has_debug_data, found.is_from_clang};
  result.lines.reserve(found.frames.size());
  for (const SourceFrame& frame : found.frames) {
    const auto [file, is_new] = files_.try_emplace(frame.file);
    if (is_new) file->second = profile_.AddFile(*frame.file);
    result.lines.push_back({Intern(*frame.function), file->second, frame.line});
  }
  for (const SourceFunction* called : found.called) {
    result.called.push_back(called != nullptr ? Intern(*called) : kNone);
  }
  if (result.is_named) {
    result.part = found.part;
    result.symbol = found.frames.back().function->names.system_name;
    uint64_t& start = profile_.functions[result.lines.back().function].address;
    if (start == 0) start = module.CodeRange(link_address).value_or(AddressRange()).begin;
  }
  return result;
}

Symbolizer::Result Symbolizer::FindImport(const char* name) {
  for (Index mapping = 0; mapping < profile_.mappings.size(); ++mapping) {
    Module* library = ModuleOf(mapping, false);
    const auto address = library != nullptr ? library->AddressOfExport(name) : std::nullopt;
    if (address) return Find(*library, *address, Detail::kFunction);
  }
  return {.lines = {{InternUnnamed(FunctionNamed(name))}}, .is_named = true};
}

std::string_view Symbolizer::SymbolAt(Index mapping, uint64_t address) {
  Module* module = ModuleOf(mapping);
  const Mapping* home = mapping != kNone ? &profile_.mappings[mapping] : nullptr;
  const auto link_address = module != nullptr ? LinkAddress(*module, home, address) : std::nullopt;
  const Symbol* symbol = link_address ? module->symbols().Find(*link_address) : nullptr;
  return symbol != nullptr ? symbol->name : "";
}

// Profiles list only code, and a module's variables follow that.
std::string Symbolizer::VariableAt(uint64_t address) {
  const std::vector<Mapping>& mappings = profile_.mappings;
  Index nearest = kNone;
  for (Index i = 0; i < mappings.size(); ++i) {
    if (mappings[i].start > address) continue;
    if (nearest == kNone || mappings[i].start > mappings[nearest].start) nearest = i;
  }
  Module* module = nearest != kNone ? ModuleOf(nearest, false) : nullptr;
  if (module == nullptr) return "";
  const auto bias = module->file().BiasOf(mappings[nearest].start, mappings[nearest].offset);
  return bias ? module->VariableAt(address - *bias) : "";
}

bool Symbolizer::JoinFolded(Index mapping, uint64_t entry) {
  Module* module = ModuleOf(mapping);
  const Mapping* home = mapping != kNone ? &profile_.mappings[mapping] : nullptr;
  const auto link_address = module != nullptr ? LinkAddress(*module, home, entry) : std::nullopt;
  if (!link_address) return false;
  std::set<Index> members;
  std::set<std::string> names, full_names;
  for (const SourceFunction* function : module->FoldedAt(*link_address)) {
    members.insert(InternAlone(*function));
    names.insert(function->names.name);
    full_names.insert(function->names.full_name);
  }
  if (members.size() < 2 || joint_rows_.contains(*members.begin())) return false;
  Function joint = profile_.functions[*members.begin()];
  joint.name = fmt::format("{}", fmt::join(names, kBetweenFolded));
  joint.full_name = fmt::format("{}", fmt::join(full_names, kBetweenFolded));
  joint.system_name.clear();
  const Index row = profile_.AddFunction(std::move(joint));
  for (const Index member : members) joint_rows_.emplace(member, row);
  return true;
}

Index Symbolizer::Intern(const SourceFunction& source) {
  const Index alone = InternAlone(source);
  const auto joint = joint_rows_.find(alone);
  return joint != joint_rows_.end() ? joint->second : alone;
}

Index Symbolizer::InternAlone(const SourceFunction& source) {
  const auto [known, is_new] = functions_.try_emplace(&source, kNone);
  if (!is_new) return known->second;

  Namesakes& namesakes = by_full_name_[source.names.full_name];
  const bool has_scope = !source.scope.empty();
  Index& index =
      namesakes.by_scope.try_emplace((source.is_public ? "+" : "-") + source.scope, kNone)
          .first->second;
  if (index == kNone && source.is_public && !(has_scope && namesakes.first_public_has_scope)) {
    index = namesakes.first_public;
  }
  if (index == kNone) index = profile_.AddFunction(source.names);
  if (source.is_public && namesakes.first_public == kNone) namesakes.first_public = index;
  if (index == namesakes.first_public) namesakes.first_public_has_scope |= has_scope;

  if (Function& function = profile_.functions[index]; function.file == 0 || function.line == 0) {
    function.file = profile_.AddFile(source.file);
    function.line = source.names.line;
  }
  return known->second = index;
}

Index Symbolizer::InternUnnamed(Function function) {
  Index& index = by_full_name_[function.full_name].first_public;
  if (index == kNone) index = profile_.AddFunction(std::move(function));
  return index;
}

void Symbolize(Profile& profile, Binaries& binaries, const SymbolizeOptions& options) {
  std::vector<bool> is_used(profile.locations.size());
  for (const Index location : profile.stacks) is_used[location] = true;
  // In the order of addresses, each unit of debug data is visited once.
  std::vector<std::pair<uint64_t, Index>> unnamed;
  bool has_unnamed_calls = false, has_described_calls = false, has_named_addresses = false;
  for (Index i = 0; i < profile.locations.size(); ++i) {
    const Location& location = profile.locations[i];
    if (!location.lines.empty()) {
      has_named_addresses |= location.mapping != kNone;
      has_described_calls |= location.is_function && location.address == 0;
    }
    if (!is_used[i] || !location.lines.empty()) continue;
    unnamed.emplace_back(location.address, i);
    has_unnamed_calls |= location.is_function;
  }
  std::sort(unnamed.begin(), unnamed.end());

  const Index described = profile.functions.size();
  Symbolizer symbolizer(profile, binaries, options);
  // Even a profile without samples is checked against the program.
  if (profile.functions.empty() || !unnamed.empty()) symbolizer.PlaceProgram();
  size_t joint_rows = 0;
  for (const auto& [address, index] : unnamed) {
    const Location& location = profile.locations[index];
    if (location.is_function && symbolizer.JoinFolded(location.mapping, address)) ++joint_rows;
  }
  if (joint_rows != 0) {
    Warn(
        "the linker folded identical functions, whose calls are added up in {} {}; link without "
        "--icf to keep them apart",
        joint_rows, joint_rows == 1 ? "row" : "rows");
  }
  Progress progress("Naming addresses", unnamed.size());
  for (const auto& [address, index] : unnamed) {
    Location& location = profile.locations[index];
    const Detail detail = location.is_function ? Detail::kFunction
                          : options.lines      ? Detail::kLines
                                               : Detail::kInlined;
    Symbolizer::Result found = symbolizer.Find(location.mapping, address, detail);
    location.lines = std::move(found.lines);

    progress.Step();
  }
  if (!unnamed.empty()) NameLocks(profile, symbolizer);
  NameCallers(profile, has_unnamed_calls ? &symbolizer : nullptr);
  if (has_described_calls && !has_named_addresses) {
    JoinDescribedFunctions(profile, described, symbolizer);
  }
}

}  // namespace tally::pprof
