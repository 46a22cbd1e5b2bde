#include "tools/pprof/symbols/binaries.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "tools/pprof/base/error.h"
#include "tools/pprof/base/strings.h"
#include "tools/pprof/symbols/debuginfod.h"
#include "tools/pprof/symbols/module.h"

namespace tally::pprof {
namespace {

constexpr const char* kDebugRoot = "/usr/lib/debug";

std::vector<std::string> BinaryFolders() {
  if (const char* folders = std::getenv("PPROF_BINARY_PATH")) return Split(folders, ':');
  if (const char* home = std::getenv("HOME")) return {std::string(home) + "/pprof/binaries"};
  return {};
}

}  // namespace

Binaries::Binaries(SearchPaths paths)
    : paths_(std::move(paths)), binary_folders_(BinaryFolders()) {}
Binaries::~Binaries() = default;

Module* Binaries::Open(const std::string& path) {
  const auto [entry, is_new] = modules_.try_emplace(path);
  if (auto file = is_new ? ElfFile::Open(path) : nullptr) {
    std::vector<std::string> debug_roots = binary_folders_;
    for (const std::string& prefix : paths_.library_prefixes) {
      debug_roots.insert(debug_roots.end(), {prefix + kDebugRoot, prefix});
    }
    debug_roots.emplace_back(kDebugRoot);
    entry->second = std::make_unique<Module>(std::move(file), std::move(debug_roots));
  }
  return entry->second.get();
}

Module& Binaries::OpenProgram(const std::string& path) {
  if (access(path.c_str(), R_OK) != 0) Fail("{}: {}", path, std::strerror(errno));
  Module* module = Open(path);
  if (module == nullptr) Fail("{}: not a program: it is not an ELF file", path);
  if (module->file().is_cut_off()) Fail("{}: the program's file is cut off", path);
  if (!module->file().is_runnable()) Fail("{}: not a program or library: it is not linked", path);
  return *module;
}

std::vector<std::string> Binaries::Candidates(const Mapping& mapping) const {
  const std::string name(BaseName(mapping.file));
  std::vector<std::string> candidates;
  for (const std::string& library : paths_.extra_libraries) {
    if (!mapping.build_id.empty() || BaseName(library) == name) candidates.push_back(library);
  }
  for (const std::string& prefix : paths_.library_prefixes) {
    for (std::string_view rest = mapping.file; !rest.empty(); TakeUntil(rest, '/')) {
      if (!rest.starts_with('/')) candidates.push_back(fmt::format("{}/{}", prefix, rest));
    }
  }
  for (const std::string& folder : binary_folders_) {
    if (!mapping.build_id.empty()) {
      candidates.push_back(fmt::format("{}/{}/{}", folder, mapping.build_id, name));
    }
    candidates.push_back(fmt::format("{}/{}", folder, name));
    candidates.push_back(fmt::format("{}/{}", folder, mapping.file));
  }
  candidates.push_back(mapping.file);
  return candidates;
}

Binaries::Search Binaries::Find(const Mapping& mapping) {
  const auto known = paths_.known_files.find({mapping.file, mapping.build_id});
  if (Module* module = known != paths_.known_files.end() ? Open(known->second) : nullptr) {
    return {.module = module, .problem = "", .is_fetched = true};
  }
  std::string mismatch;
  for (const std::string& path : Candidates(mapping)) {
    Module* module = Open(path);
    if (module == nullptr) continue;
    std::string problem = Mismatch(*module, mapping);
    if (problem.empty()) return {module, ""};
    if (BaseName(path) == BaseName(mapping.file)) mismatch = std::move(problem);
  }
  const auto [fetched, is_new] = fetched_.try_emplace(mapping.build_id);
  if (is_new) fetched->second = FetchBinary(mapping.build_id, mapping.file);
  if (Module* module = Open(fetched->second); module && Mismatch(*module, mapping).empty()) {
    return {.module = module, .problem = "", .is_fetched = true};
  }
  if (!mismatch.empty()) return {nullptr, mismatch};
  return {.problem = mapping.file + " is missing or not an ELF file", .is_missing = true};
}

std::optional<uint64_t> LinkAddress(const Module& module, const Mapping* mapping,
                                    uint64_t address) {
  if (mapping != nullptr && mapping->start != 0) {
    return module.file().AddressOfOffset(address - mapping->start + mapping->offset);
  }
  return module.file().IsCode(address) ? std::optional(address) : std::nullopt;
}

std::string Mismatch(const Module& module, const Mapping& mapping) {
  const ElfFile& file = module.file();
  if (file.is_cut_off()) return fmt::format("{} is cut off", file.path());
  if (!mapping.build_id.empty()) {
    if (file.build_id() == mapping.build_id) return "";
    return fmt::format(
        "{} was rebuilt or is another file: its build id is {}, but the profile is of {} with "
        "build id {}",
        file.path(), file.build_id().empty() ? "missing" : file.build_id(), mapping.file,
        mapping.build_id);
  }
  if (mapping.start == 0 || file.CouldMap(mapping.offset, mapping.limit - mapping.start)) return "";
  return fmt::format("{} was rebuilt or is another file: its code does not fit where {} had its",
                     file.path(), mapping.file);
}

}  // namespace tally::pprof
